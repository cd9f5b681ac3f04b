# The programs that tests/macos/run drives, on Linux. They run under ASan and UBSan.

function(hotstack_add_macos_tool name)
  set(tools ${PROJECT_SOURCE_DIR}/tests/macos/tools)
  add_executable(${name} EXCLUDE_FROM_ALL ${tools}/emulator.c ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests/macos)
  target_include_directories(${name} PRIVATE ${tools})
  target_compile_options(${name} PRIVATE -O1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_link_options(${name} PRIVATE -fsanitize=address,undefined)
  target_link_libraries(${name} PRIVATE hotstack_internal unicorn)
  add_dependencies(macos_tools ${name})
endfunction()

add_custom_target(macos_tools)
hotstack_add_macos_tool(macho_query tests/macos/tools/macho_query.c)
hotstack_add_macos_tool(step_unwind tests/macos/tools/step_unwind.c)

# The mach source, less what can run only on macOS, over a stand-in for the kernel. The stand-in's
# clock and launcher, and the list of sources, take the place of the core's.
file(GLOB stand_in_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  src/capture/macos/*.c src/capture/not_linux/*.c tests/macos/tools/stand_in/*.c)
list(FILTER stand_in_sources EXCLUDE REGEX "/(darwin|layout_checks)\\.c$")
hotstack_add_macos_tool(mach_stand_in ${stand_in_sources})
target_compile_options(mach_stand_in PRIVATE "SHELL:-idirafter ${HOTSTACK_APPLE_HEADERS}"
  "SHELL:-include ${PROJECT_SOURCE_DIR}/tests/macos/tools/stand_in/apple_on_linux.h")
