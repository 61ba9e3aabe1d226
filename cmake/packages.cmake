# Debian packages: `cpack --preset release` writes them to build/packages.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The starsink authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

macro(starsink_package component package section depends description)
  string(TOUPPER ${component} upper)
  list(APPEND CPACK_COMPONENTS_ALL ${component})
  set(CPACK_DEBIAN_${upper}_PACKAGE_NAME ${package})
  set(CPACK_DEBIAN_${upper}_PACKAGE_SECTION ${section})
  set(CPACK_DEBIAN_${upper}_PACKAGE_DEPENDS "${depends}")
  set(CPACK_DEBIAN_${upper}_DESCRIPTION "${description}")
  install(FILES LICENSE RENAME copyright DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/${package} COMPONENT ${component})
endmacro()

set(runtime libstarsink${STARSINK_SOVERSION})
set(sandbox_runtime libstarsink-sandbox${STARSINK_SOVERSION})

starsink_package(binary starsink database "tzdata, ca-certificates"
                 "The program, which loads files, HTTP requests and Kafka topics.")
starsink_package(starsink_runtime ${runtime} libs "tzdata, ca-certificates" "The shared library.")
starsink_package(sandbox_runtime ${sandbox_runtime} libs "" "A local stand-in for StarRocks, for tests.")
starsink_package(development libstarsink-dev libdevel
                 "${runtime} (= ${PROJECT_VERSION}), ${sandbox_runtime} (= ${PROJECT_VERSION})"
                 "Headers, and files for CMake and pkg-config.")

include(CPack)
