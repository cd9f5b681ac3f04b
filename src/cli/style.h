// How tables are to look on a stream.
#pragma once

#include <stdio.h>

#include "report/table.h"

// Fitted to the terminal, or else to COLUMNS or a wide page. With `full_names`, nothing is cut.
struct table_style style_for(FILE *stream, bool full_names);
