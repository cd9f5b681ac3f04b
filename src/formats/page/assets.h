// The viewer's bundled files, which cmake/parts/viewer.cmake defines. Each is empty if the program
// was built without esbuild.
#pragma once

#include "base/cursor.h"

extern const struct bytes page_script;
extern const struct bytes page_script_sha256;
extern const struct bytes page_style;
extern const struct bytes svg_script;
