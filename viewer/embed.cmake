# cmake -DBUNDLES=FOLDER -DOUTPUT=FILE -P embed.cmake
# Writes the C file that defines what src/formats/page/assets.h declares. A missing bundle is empty.

set(text "// Made by viewer/embed.cmake.\n#include \"formats/page/assets.h\"\n")

function(define name hex)
  string(REPEAT "." 48 line)
  string(REGEX REPLACE "(${line})" "\\1\n" hex "${hex}")
  string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${hex}")
  # The extra byte keeps an array from being empty.
  set(text "${text}
static const uint8_t ${name}_data[] = {\n${bytes}0 };
const struct bytes ${name} = { ${name}_data, sizeof ${name}_data - 1 };\n" PARENT_SCOPE)
endfunction()

if(EXISTS ${BUNDLES}/script.js)
  file(READ ${BUNDLES}/script.js script HEX)
  file(SHA256 ${BUNDLES}/script.js script_sha256)
  file(READ ${BUNDLES}/style.css style HEX)
  file(READ ${BUNDLES}/svg.js svg HEX)
endif()
define(page_script "${script}")
define(page_script_sha256 "${script_sha256}")
define(page_style "${style}")
define(svg_script "${svg}")
file(WRITE ${OUTPUT} "${text}")
