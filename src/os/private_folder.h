// A folder that only our user can read or change, and the files in it. Threads may share a folder.
#pragma once

#include "os/file.h"

struct os_private_folder;

// Makes the folder, and up to two missing parents. Refuses one that is another user's, or lies in
// another user's, as the home folder may be under sudo.
hst_status os_private_folder_open(const char *path, hst_error *err,
                                  struct os_private_folder **folder);
void os_private_folder_close(struct os_private_folder *folder); // accepts NULL

uint64_t os_private_folder_free_size(const struct os_private_folder *folder);

typedef void os_private_file_visitor(void *context, const char *name, uint64_t size,
                                     int64_t modified_ns);
void os_private_folder_list(const struct os_private_folder *folder, os_private_file_visitor *visit,
                            void *context);

// A name stands for a file in the folder. An open file may be renamed or removed.
bool os_private_folder_rename(const struct os_private_folder *folder, const char *from,
                              const char *to);
bool os_private_folder_remove(const struct os_private_folder *folder, const char *name);

enum os_private_access { OS_PRIVATE_READ, OS_PRIVATE_CREATE, OS_PRIVATE_UPDATE_OR_CREATE };

struct os_private_file {
    intptr_t handle;
    uint64_t size; // this and the time are as of its opening
    int64_t modified_ns;
};

// No child inherits the file. It fails when descriptors are scarce.
bool os_private_file_open(const struct os_private_folder *folder, const char *name,
                          enum os_private_access access, struct os_private_file *file);
void os_private_file_close(struct os_private_file *file);

// Each is true only if it moved all the bytes.
bool os_private_file_read(const struct os_private_file *file, uint64_t offset, size_t size,
                          void *data);
bool os_private_file_write(const struct os_private_file *file, uint64_t offset, struct bytes bytes);

void os_private_file_touch(const struct os_private_file *file);
