# Writes the files under FOLDER into OUTPUT, as the table that assets.h declares.
file(GLOB_RECURSE paths RELATIVE ${FOLDER} ${FOLDER}/*)
set(arrays "")
set(entries "")
set(number 0)
foreach(path IN LISTS paths)
  math(EXPR number "${number} + 1")
  file(READ ${FOLDER}/${path} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND arrays "static const uint8_t file_${number}[] = \"${escaped}\";\n")
  file(SHA1 ${FOLDER}/${path} hash)
  string(APPEND entries "    {\"${path}\", {file_${number}, sizeof file_${number} - 1}, "
                        "\"\\\"${hash}\\\"\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"server/web/assets.h\"\n\n${arrays}\n"
                     "const struct page_asset page_assets[] = {\n${entries}    {0},\n};\n")
