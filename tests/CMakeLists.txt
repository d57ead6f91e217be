pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# What is worth running under ThreadSanitizer: build this target, then `ctest -L threaded`.
add_custom_target(threaded_tests DEPENDS tpa)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source IN LISTS unit_tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source} unit/support.c)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE tpa_core PkgConfig::CMOCKA)
  add_test(NAME unit_${name} COMMAND ${name})
  if(name MATCHES "^test_properties")
    add_dependencies(threaded_tests ${name})
    set_tests_properties(unit_${name} PROPERTIES LABELS threaded)
  endif()
endforeach()

find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
file(GLOB end_to_end_tests CONFIGURE_DEPENDS e2e/test_*.py)
foreach(script IN LISTS end_to_end_tests)
  get_filename_component(name ${script} NAME_WE)
  add_test(NAME e2e_${name} COMMAND Python3::Interpreter -B -m unittest ${name}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/e2e)
  set_tests_properties(e2e_${name} PROPERTIES ENVIRONMENT "TPA=$<TARGET_FILE:tpa>;TPA_SANITIZE=${TPA_SANITIZE}")
endforeach()
set_tests_properties(e2e_test_threads e2e_test_portions PROPERTIES LABELS threaded)
