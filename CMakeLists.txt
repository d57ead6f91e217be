cmake_minimum_required(VERSION 3.16)
project(tpa VERSION 0.1.0 DESCRIPTION "Analyzer for PyTorch profiler traces" LANGUAGES C)

option(TPA_ISAL "Use ISA-L where it is installed" ON)
option(TPA_WERROR "Treat warnings as errors" OFF)
option(TPA_TESTS "Build the tests" OFF)
option(TPA_FUZZ "Build the fuzz targets; tests/fuzz/run.sh sets this" OFF)
option(TPA_STATIC "Link every library statically; cmake/build-static.sh sets this" OFF)
set(TPA_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 TPA_VERSION="${PROJECT_VERSION}")
# Table rows leave out their trailing fields. Fused multiply-adds would make results differ by processor.
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wno-missing-field-initializers -ffp-contract=off)
if(TPA_WERROR)
  add_compile_options(-Werror)
endif()
if(TPA_SANITIZE)
  # Reports need only line numbers, and full debug information slows the build.
  add_compile_options(-fsanitize=${TPA_SANITIZE} -fno-sanitize-recover=all -g1 -O1)
  add_link_options(-fsanitize=${TPA_SANITIZE})
  add_compile_definitions(TPA_SMALLEST_PORTION=8)
endif()
if(TPA_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

include(cmake/Libraries.cmake)
include(cmake/Registry.cmake)

file(GLOB_RECURSE assets CONFIGURE_DEPENDS data/*.csv data/*.py data/page/*)
add_custom_command(
  OUTPUT assets.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/data "-DFILES=${assets}" -DOUTPUT=assets.c
          -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  DEPENDS ${assets} cmake/Embed.cmake
  VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS src/*/*.c)
list(FILTER sources EXCLUDE REGEX "/src/cli/[^/]*$")
foreach(type IN ITEMS tpa_importer tpa_database_importer)
  tpa_registry(${type} ${sources})
  list(APPEND registries ${type}_registry.c)
endforeach()
add_library(tpa_core STATIC ${sources} assets.c ${registries})
target_include_directories(tpa_core PUBLIC include)
target_link_libraries(tpa_core PUBLIC tpa_libraries)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(src/read/decode_avx2.c PROPERTIES COMPILE_OPTIONS "-mavx2;-mbmi;-mbmi2;-mpopcnt")
endif()

file(GLOB commands CONFIGURE_DEPENDS src/cli/*.c)
tpa_registry(tpa_command ${commands})
add_executable(tpa ${commands} tpa_command_registry.c)
target_link_libraries(tpa PRIVATE tpa_core)

include(cmake/Install.cmake)

if(TPA_TESTS OR TPA_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
if(TPA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
