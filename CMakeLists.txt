cmake_minimum_required(VERSION 3.22)
project(tailrace VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Werror)

find_program(CCACHE ccache)
if(CCACHE)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

find_package(Threads REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json url)
find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBS REQUIRED IMPORTED_TARGET libpq sqlite3 libzstd libdeflate zlib icu-uc icu-i18n libsodium
                  rdkafka avro-c odbc libcurl openssl)
pkg_search_module(MYSQL REQUIRED IMPORTED_TARGET libmariadb)
pkg_search_module(TCL REQUIRED IMPORTED_TARGET tcl8.6 tcl)

# The defaults are compiled in, so that cfg/default.cfg is the only place that states them.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cfg/default.cfg)
file(READ cfg/default.cfg DEFAULT_CFG)
file(CONFIGURE OUTPUT generated/default_cfg.inc CONTENT "R\"cfg(@DEFAULT_CFG@)cfg\"\n" @ONLY)

file(GLOB_RECURSE ENGINE_SOURCES CONFIGURE_DEPENDS engine/*.cpp)
list(FILTER ENGINE_SOURCES EXCLUDE REGEX "/engine/bindings/")
add_library(engine STATIC ${ENGINE_SOURCES})
target_include_directories(engine PUBLIC engine PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(engine PUBLIC Threads::Threads Boost::json Boost::url fmt::fmt
                                    PkgConfig::LIBS PkgConfig::MYSQL PkgConfig::TCL)

# The plain build does without, since ccache and clang-tidy serve it.
set(COMMON_HEADERS <algorithm> <chrono> <filesystem> <functional> <map> <memory> <mutex> <ranges> <set> <thread>
                   <unordered_map> <fmt/format.h>)
if(CMAKE_BUILD_TYPE STREQUAL Sanitized)
    target_precompile_headers(engine PUBLIC ${COMMON_HEADERS})
endif()

# The Tcl package is a folder with the shared library and the Tcl files. The program is a main() over that library.
set(PACKAGE_FOLDER ${PROJECT_BINARY_DIR}/lib/tailrace)
pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
file(GLOB BINDING_SOURCES CONFIGURE_DEPENDS engine/bindings/*.cpp)
list(FILTER BINDING_SOURCES EXCLUDE REGEX "/main.cpp$")
add_library(tcl_package SHARED ${BINDING_SOURCES})
set_target_properties(tcl_package PROPERTIES OUTPUT_NAME tailrace LIBRARY_OUTPUT_DIRECTORY ${PACKAGE_FOLDER})
target_compile_definitions(tcl_package PRIVATE TAILRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(tcl_package PRIVATE engine PkgConfig::EDIT ${CMAKE_DL_LIBS})
target_link_options(tcl_package PRIVATE LINKER:--as-needed LINKER:-Bsymbolic-functions)

configure_file(tcl/pkgIndex.tcl.in ${PACKAGE_FOLDER}/pkgIndex.tcl @ONLY)
file(GLOB_RECURSE TCL_FILES CONFIGURE_DEPENDS tcl/*)
add_custom_command(OUTPUT tcl_files.stamp DEPENDS ${TCL_FILES} COMMENT "Copying the Tcl files"
                   COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/tcl ${PACKAGE_FOLDER}
                   COMMAND ${CMAKE_COMMAND} -E touch tcl_files.stamp)
add_custom_target(tcl_files DEPENDS tcl_files.stamp)

add_executable(tailrace engine/bindings/main.cpp)
set_target_properties(tailrace PROPERTIES INSTALL_RPATH $ORIGIN/../lib/tailrace BUILD_WITH_INSTALL_RPATH ON)
target_include_directories(tailrace PRIVATE engine)
target_link_libraries(tailrace PRIVATE tcl_package)
add_dependencies(tailrace tcl_files)

include(packaging/install.cmake)

file(GLOB UNIT_SOURCES CONFIGURE_DEPENDS tests/unit/*.cpp)
add_executable(unit_tests EXCLUDE_FROM_ALL ${UNIT_SOURCES})
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE engine)

add_library(c11_threads OBJECT EXCLUDE_FROM_ALL tests/support/c11_threads.cpp)
set_target_properties(c11_threads PROPERTIES CXX_VISIBILITY_PRESET default)
target_link_options(c11_threads INTERFACE LINKER:--export-dynamic)
if(CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
    target_link_libraries(tailrace PRIVATE c11_threads)
    target_link_libraries(unit_tests PRIVATE c11_threads)
endif()

add_executable(catalog_check EXCLUDE_FROM_ALL tests/tools/catalog_check.cpp)
target_compile_options(catalog_check PRIVATE -O0)
target_link_libraries(catalog_check PRIVATE engine)
add_dependencies(unit_tests catalog_check)

add_executable(bench_latency EXCLUDE_FROM_ALL tests/bench/latency.cpp)
target_link_libraries(bench_latency PRIVATE Threads::Threads fmt::fmt PkgConfig::LIBS PkgConfig::MYSQL)
foreach(part hooks decode)
    add_executable(bench_${part} EXCLUDE_FROM_ALL tests/bench/${part}.cpp)
    target_link_libraries(bench_${part} PRIVATE engine)
endforeach()

add_subdirectory(tests/fuzz)
