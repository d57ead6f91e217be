# The libraries that tpa needs, as the target tpa_libraries.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
add_library(tpa_libraries INTERFACE)

if(TPA_STATIC)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
  target_link_options(tpa_libraries INTERFACE -static)
endif()

pkg_check_modules(REQUIRED_LIBRARIES IMPORTED_TARGET libcjson xlsxwriter libpcre2-8 sqlite3 minizip expat zlib
                  libutf8proc)
if(NOT REQUIRED_LIBRARIES_FOUND)
  message(FATAL_ERROR "tpa needs the development packages of cJSON, libxlsxwriter, PCRE2, SQLite, "
                      "minizip, expat, utf8proc and zlib. On Debian and Ubuntu, `make` installs them.")
endif()
target_link_libraries(tpa_libraries INTERFACE PkgConfig::REQUIRED_LIBRARIES Threads::Threads m)

# The shared libarchive loads libxml2, ICU and libstdc++ for formats that tpa never reads, which slows every
# start. From the static one, only the readers in use are linked.
find_library(LIBARCHIVE NAMES libarchive.a archive)
pkg_check_modules(CODECS IMPORTED_TARGET libzstd liblzma nettle)
if(NOT LIBARCHIVE OR NOT CODECS_FOUND)
  message(FATAL_ERROR "tpa needs the development packages of libarchive, zstd, xz, bzip2 and Nettle. "
                      "On Debian and Ubuntu, `make` installs them.")
endif()
target_link_libraries(tpa_libraries INTERFACE ${LIBARCHIVE} PkgConfig::CODECS bz2 z)

if(TPA_ISAL)
  pkg_check_modules(ISAL IMPORTED_TARGET libisal)
endif()
if(TPA_ISAL AND ISAL_FOUND)
  target_link_libraries(tpa_libraries INTERFACE PkgConfig::ISAL)
  target_compile_definitions(tpa_libraries INTERFACE TPA_HAVE_ISAL)
endif()
