# HOTSTACK_STATIC: one file for any Linux system, even a container that has no library.

if(NOT HOTSTACK_STATIC)
  return()
endif()

target_compile_definitions(hotstack_settings INTERFACE HOTSTACK_STATIC=1)
target_link_libraries(hotstack_settings INTERFACE stdc++) # for its demangler

# An archive does not bring what it depends on. libbpf needs libelf, which needs zlib and perhaps zstd.
if(HAVE_BPF)
  find_library(ELF_LIBRARY elf REQUIRED)
  target_link_libraries(hotstack_settings INTERFACE
    ${ELF_LIBRARY} ${ZLIB_LIBRARIES} $<$<BOOL:${HAVE_ZSTD}>:${ZSTD_LIBRARY}>)
endif()

# It stays position independent, since it reads untrusted files, often as root. glibc warns of each
# function that would load a library at run time, such as getpwnam: none may be linked.
target_link_options(hotstack_settings INTERFACE
  -static-pie LINKER:--gc-sections LINKER:--build-id LINKER:--fatal-warnings)
