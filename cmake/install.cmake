# What `cmake --install` and the packages hold.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(CPACK_PACKAGE_CONTACT "The hotstack maintainers")
set(CPACK_STRIP_FILES OFF) # the program keeps its symbols, so that it can profile itself

if(WIN32)
  install(TARGETS hotstack DESTINATION .)
  install(FILES ${CAPSTONE_LICENCES} DESTINATION licenses/capstone)
  install(FILES ${JANSSON_LICENCES} DESTINATION licenses/jansson)
  install(FILES README.md LICENSE DESTINATION .)
  install(DIRECTORY docs DESTINATION .)
  install(FILES include/hotstack_marks.h DESTINATION include)
  set(CPACK_GENERATOR ZIP)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "ARM64|aarch64")
    set(CPACK_SYSTEM_NAME windows-arm64)
  else()
    set(CPACK_SYSTEM_NAME windows-x64)
  endif()
  include(CPack)
  return()
endif()

install(TARGETS hotstack)
install(TARGETS ${hotstack_libraries} EXPORT hotstack)
install(FILES include/hotstack.h include/hotstack_marks.h TYPE INCLUDE)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/hotstack)
install(EXPORT hotstack NAMESPACE hotstack:: FILE hotstackConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(hotstackConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/hotstackConfigVersion.cmake DESTINATION ${package_folder})

# The pkg-config file finds the prefix from its own place, so any prefix may be chosen at install.
file(RELATIVE_PATH pc_to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
string(REGEX REPLACE "/$" "" pc_to_prefix ${pc_to_prefix})
list(JOIN hotstack_link_flags " " pc_private_flags)
configure_file(cmake/hotstack.pc.in hotstack.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/hotstack.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The program prints these itself, so a cross build has none.
function(hotstack_install_generated kind name folder)
  set(file ${PROJECT_BINARY_DIR}/hotstack-${kind}.txt)
  add_custom_command(OUTPUT ${file} COMMAND hotstack generate ${kind} > ${file} DEPENDS hotstack)
  add_custom_target(generate_${kind} ALL DEPENDS ${file})
  install(FILES ${file} DESTINATION ${folder} RENAME ${name})
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  hotstack_install_generated(man hotstack.1 ${CMAKE_INSTALL_MANDIR}/man1)
  hotstack_install_generated(bash hotstack ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  hotstack_install_generated(zsh _hotstack ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
  hotstack_install_generated(fish hotstack.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libstdc++6") # which demangles C++ names
if(CAPSTONE_PACKAGE)
  string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", ${CAPSTONE_PACKAGE}")
endif()
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libc6-dbg, libcurl4")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "hotstack samples the call stacks of a command or of running processes. It needs
no rebuild, no frame pointers and no root. This package has the program and the
library.")
include(CPack)
