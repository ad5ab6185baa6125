#pragma once

// The file of one recorded model. Its cases test a server, and its stubs let the mock stand in for one.

#include "fixtures/format/writer.h"
#include "harness/record/recording.h"

namespace oipcheck::harness {

// A model that has only ever refused may not exist, so it gets no file.
bool has_ever_answered(const RecordedModel& model);

fixtures::WrittenFixture recorded_fixture(const std::string& name, const RecordedModel& model);

}  // namespace oipcheck::harness
