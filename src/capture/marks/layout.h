// The anchors and segments of hotstack_marks.h, without the code that it puts into a target.
#pragma once

#define HST_MARKS_DISABLE
#include "hotstack_marks.h"

#define MARKS_SECTION_NAME ".hstmark"
