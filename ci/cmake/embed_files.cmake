# cmake -DROOT=DIR -DFILES=A;B -DHEADER=H -DFUNCTION=F -DOUTPUT=FILE.cc -P embed_files.cmake
# Defines the function with the given files, named relative to ROOT.
set(entries "")
foreach(name IN LISTS FILES)
  file(READ ${ROOT}/${name} digits HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
  string(APPEND entries "      {\"${name}\", \"${escaped}\"sv},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"${HEADER}\"

const std::map<std::string_view, std::string_view>& oipcheck::${FUNCTION}() {
  using namespace std::string_view_literals;
  static const std::map<std::string_view, std::string_view> kFiles{
${entries}  };
  return kFiles;
}
")
