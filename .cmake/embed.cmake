# Writes OUTPUT, a source file whose FUNCTION returns the contents of FILES. See meshplan_embed.
list(SORT FILES)
set(entries "")
foreach(path ${FILES})
  get_filename_component(name ${path} NAME)
  file(SIZE ${path} size)
  file(READ ${path} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND entries "      {\"${name}\", {\"${escaped}\", ${size}}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include <span>

#include \"core/base/embedded_file.h\"

namespace meshplan {
std::span<const EmbeddedFile> ${FUNCTION}() {
  static constexpr EmbeddedFile kFiles[] = {
${entries}  };
  return kFiles;
}
}  // namespace meshplan
")
