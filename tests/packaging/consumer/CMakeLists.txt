cmake_minimum_required(VERSION 3.16)
project(consumer LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 11) # pmc::pmc has to raise it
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

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE pmc::pmc)
