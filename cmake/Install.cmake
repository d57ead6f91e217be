# What `cmake --install` and `cpack` lay out. The binary prints its manual and completions from its options.
include(GNUInstallDirs)

install(TARGETS tpa)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)

# libarchive is linked in, so its licence goes along.
install(FILES /usr/share/doc/libarchive-dev/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR}
        RENAME copyright.libarchive OPTIONAL)

# A binary for another processor cannot be run here.
if(NOT CMAKE_CROSSCOMPILING)
  set(printed ${PROJECT_BINARY_DIR}/printed)
  file(MAKE_DIRECTORY ${printed})
  add_custom_command(
    TARGET tpa POST_BUILD
    COMMAND $<TARGET_FILE:tpa> manual > tpa.1
    COMMAND gzip -9nf tpa.1
    COMMAND $<TARGET_FILE:tpa> completion bash > tpa
    COMMAND $<TARGET_FILE:tpa> completion zsh > _tpa
    WORKING_DIRECTORY ${printed}
    VERBATIM)
  install(FILES ${printed}/tpa.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${printed}/tpa DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  # Debian's zsh looks in a folder of its own below /usr, and in the usual one only below /usr/local.
  install(FILES ${printed}/_tpa DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
  install(FILES ${printed}/_tpa DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The tpa authors" CACHE STRING "The maintainer that the Debian package names")
set(CPACK_PACKAGE_DESCRIPTION "Tells where the GPU time of a trace goes, and why two traces differ.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
