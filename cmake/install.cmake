include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/starsink)
set(staging ${PROJECT_BINARY_DIR}/install)

function(starsink_install_library name description)
  set(target starsink_public_${name})
  install(TARGETS ${target} EXPORT ${name}
          LIBRARY COMPONENT ${name}_runtime NAMELINK_COMPONENT development
          ARCHIVE COMPONENT development
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${name} NAMESPACE starsink:: FILE ${name}-targets.cmake DESTINATION ${package_directory}
          COMPONENT development)

  # Only a static library leaves its dependencies to the program that links it.
  set(needs "")
  set(link_flags "")
  if(NOT BUILD_SHARED_LIBS)
    get_target_property(needs ${target} STARSINK_NEEDS)
    list(JOIN needs " -l" link_flags)
    set(link_flags " -l${link_flags} -pthread")
  endif()
  set(${name}_needs ${needs} PARENT_SCOPE)

  get_target_property(file_name ${target} OUTPUT_NAME)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
             OUTPUT_VARIABLE path_to_headers)
  configure_file(cmake/starsink.pc.in ${staging}/${file_name}.pc @ONLY)
  install(FILES ${staging}/${file_name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
endfunction()

starsink_install_library(starsink "${PROJECT_DESCRIPTION}")
if(TARGET starsink_public_sandbox)
  starsink_install_library(sandbox "A local stand-in for StarRocks, for tests")
endif()
install(DIRECTORY include/starsink TYPE INCLUDE COMPONENT development)

configure_file(cmake/starsink-config.cmake.in ${staging}/starsink-config.cmake @ONLY)
write_basic_package_version_file(${staging}/starsink-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${staging}/starsink-config.cmake ${staging}/starsink-config-version.cmake
        DESTINATION ${package_directory} COMPONENT development)

if(STARSINK_BUILD_BINARY AND TARGET starsink)
  install(TARGETS starsink RUNTIME COMPONENT binary)
  configure_file(packaging/starsink.1 ${staging}/starsink.1 @ONLY)
  file(ARCHIVE_CREATE OUTPUT ${staging}/starsink.1.gz PATHS ${staging}/starsink.1 FORMAT raw COMPRESSION GZip)
  install(FILES ${staging}/starsink.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT binary)
  install(DIRECTORY docs config TYPE DOC COMPONENT binary)
  install(FILES CHANGELOG.md TYPE DOC COMPONENT binary)
endif()
