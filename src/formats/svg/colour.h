// The colours of the SVG's boxes.
#pragma once

#include "base/buffer.h"

// Adds it as CSS spells it. A name always has the same.
void svg_add_colour(struct buffer *out, const char *label, bool is_root, bool is_script);
