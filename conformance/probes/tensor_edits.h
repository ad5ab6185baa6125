#pragma once

// Changes to a tensor's elements and shape, with which requests are grown and shrunk.

#include <span>
#include <vector>

#include "backends/codecs/wire.h"
#include "backends/tensor/tensor.h"

namespace oipcheck::conformance {

// A BYTES element comes without its length.
using Elements = std::vector<std::string>;

Elements elements_of(const Tensor& tensor);
void set_elements(Tensor& tensor, const Elements& elements);

// Returns the tensor with only the slices at these places of an axis, in this order. A place may come twice.
Tensor select_along(const Tensor& tensor, std::size_t axis, std::span<const std::size_t> places);

// Returns the same numbers in another datatype, or ordinary values if they do not fit it.
Tensor converted(const Tensor& tensor, DataType datatype);

// Returns the short edge values of a datatype that the form can carry.
Elements edge_elements(DataType datatype, Wire wire);

}  // namespace oipcheck::conformance
