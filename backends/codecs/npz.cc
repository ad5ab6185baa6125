#include "backends/codecs/npz.h"

#include <zip.h>

#include <list>
#include <memory>

#include "backends/tensor/messages.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

constexpr std::string_view kSuffix = ".npy";

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

Source source_of(std::string_view bytes) {
  Source source(zip_source_buffer_create(std::to_address(bytes.begin()), bytes.size(), 0, nullptr),
                zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

Result<Archive> open_archive(zip_source_t* source, int flags) {
  zip_error_t error;
  zip_error_init(&error);
  Archive archive(zip_open_from_source(source, flags, &error), zip_discard);
  const Status failure =
      invalid_argument("not a .npz archive, or one that is cut off ({})", zip_error_strerror(&error));
  zip_error_fini(&error);
  if (!archive) return failure;
  zip_source_keep(source);  // The archive has taken one reference.
  return archive;
}

Result<Archive> open_to_read(std::string_view file) {
  if (file.empty()) return invalid_argument("the file is empty");
  return open_archive(source_of(file).get(), ZIP_RDONLY);
}

Result<std::string> extract(zip_t* archive, zip_uint64_t index) {
  zip_stat_t facts;
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(zip_fopen_index(archive, index, 0),
                                                                 zip_fclose);
  if (!entry || zip_stat_index(archive, index, 0, &facts) != 0)
    return invalid_argument("{}", zip_strerror(archive));
  if (facts.size > kMaxMessageBytes)
    return invalid_argument("it unpacks to {} bytes; the limit is {} GiB", facts.size,
                            kMaxMessageBytes >> 30);
  // The checksum is compared only by a read that meets the end.
  std::string contents(facts.size + 1, '\0');
  const zip_int64_t size = zip_fread(entry.get(), contents.data(), facts.size);
  if (std::cmp_not_equal(size, facts.size) || zip_fread(entry.get(), &contents.back(), 1) != 0)
    return invalid_argument("the archive is damaged ({})", zip_file_strerror(entry.get()));
  contents.pop_back();
  return contents;
}

Result<std::string> contents_of(zip_source_t* source) {
  zip_stat_t facts;
  if (zip_source_stat(source, &facts) != 0 || zip_source_open(source) != 0)
    return internal_error("{}", zip_error_strerror(zip_source_error(source)));
  std::string contents(facts.size, '\0');
  const zip_int64_t size = zip_source_read(source, contents.data(), contents.size());
  zip_source_close(source);
  if (std::cmp_not_equal(size, contents.size()))
    return internal_error("{}", zip_error_strerror(zip_source_error(source)));
  return contents;
}

}  // namespace

Result<std::vector<std::string>> list_npz(std::string_view file) {
  OIP_ASSIGN(const Archive archive, open_to_read(file));
  std::vector<std::string> names;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* const entry = zip_get_name(archive.get(), i, 0);
    const std::string_view name = entry == nullptr ? "" : entry;
    if (!name.ends_with(kSuffix)) return invalid_argument("not a .npz archive: it holds {}", cite(name));
    names.emplace_back(name.substr(0, name.size() - kSuffix.size()));
  }
  return names;
}

Result<Tensor> decode_npz(std::string_view file, const std::string& name, Padding padding) {
  OIP_ASSIGN(const Archive archive, open_to_read(file));
  const zip_int64_t index = zip_name_locate(archive.get(), (name + std::string(kSuffix)).c_str(), 0);
  if (index < 0) {
    OIP_ASSIGN(const std::vector<std::string> names, list_npz(file));
    return not_found("there is no array {}; the archive has {}", cite(name),
                     names.empty() ? "none" : excerpt(join(names, ", "), 400));
  }
  const Result<std::string> contents = extract(archive.get(), index);
  if (!contents.ok()) return contents.status().within("array " + cite(name));
  Result<Tensor> tensor = decode_npy(*contents, padding);
  if (!tensor.ok()) return tensor.status().within("array " + cite(name));
  tensor->name = name;
  return tensor;
}

Result<std::string> encode_npz(std::span<const Tensor> tensors) {
  const Source target = source_of({});
  std::list<std::string> files;  // libzip reads these only when the archive closes.
  OIP_ASSIGN(Archive archive, open_archive(target.get(), ZIP_TRUNCATE));
  for (const Tensor& tensor : tensors) {
    if (tensor.name.find('\0') != std::string::npos)
      return invalid_argument("a name cannot hold a NUL").within(cite(tensor.name));
    Result<std::string> file = encode_npy(tensor);
    if (!file.ok()) return file.status().within(cite(tensor.name));
    const Source source = source_of(files.emplace_back(*std::move(file)));
    if (zip_file_add(archive.get(), (tensor.name + std::string(kSuffix)).c_str(), source.get(),
                     ZIP_FL_ENC_UTF_8) < 0)
      return invalid_argument("{}: {}", cite(tensor.name), zip_strerror(archive.get()));
    zip_source_keep(source.get());
  }
  // zip_close() frees the archive only if it succeeds.
  zip_t* const closing = archive.release();
  if (zip_close(closing) == 0) return contents_of(target.get());
  archive.reset(closing);
  return internal_error("{}", zip_strerror(closing));
}

}  // namespace oipcheck
