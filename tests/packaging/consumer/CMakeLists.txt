cmake_minimum_required(VERSION 3.16)
project(consumer LANGUAGES C CXX)
set(CMAKE_CXX_STANDARD 11) # pmc's targets have to raise it
enable_testing()

if(SUBDIRECTORY)
    add_subdirectory("${SUBDIRECTORY}" pmc)
elseif(REPOSITORY)
    include(FetchContent)
    FetchContent_Declare(pmc GIT_REPOSITORY "${REPOSITORY}" GIT_TAG release)
    FetchContent_MakeAvailable(pmc)
else()
    find_package(pmc ${VERSION} REQUIRED)
endif()

add_executable(header_only main.cpp)
target_link_libraries(header_only PRIVATE pmc::pmc)

add_executable(compiled EXCLUDE_FROM_ALL compiled.cpp)
target_link_libraries(compiled PRIVATE pmc::compiled)

add_executable(in_c EXCLUDE_FROM_ALL in_c.c)
target_link_libraries(in_c PRIVATE pmc::compiled)
