// Symbol servers, as the user of a command meets them: progress, Ctrl+C, and what went wrong. The
// program has one set of downloads, so that no step of a command waits for a server again.
#pragma once

#include "cli/command.h"
#include "symbols/symbolizer.h"

// A search of these --symbols folders, and of the servers, with the cache of names.
struct symbol_search cli_symbol_search(const struct word_list *folders);

void cli_downloads_be_quiet(void);
void cli_downloads_start_afresh(void); // as in download_options; before the first search

// Ends the downloads, and says which servers have cost names.
void cli_downloads_finish(void);
