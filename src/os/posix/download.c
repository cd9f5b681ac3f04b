// Downloads with libcurl or, since a static program cannot load that, with the curl program.
#include "os/download.h"

#include "os/posix/curl.h"

enum os_download_result os_download(const struct os_download *download)
{
    if (curl_library_exists())
        return curl_library_download(download);
    return curl_program_exists() ? curl_program_download(download) : DOWNLOAD_NO_CLIENT;
}

const char *os_download_client(void)
{
    if (curl_library_exists())
        return "libcurl";
    return curl_program_exists() ? "the curl program" : NULL;
}
