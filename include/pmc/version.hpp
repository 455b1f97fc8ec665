// pmc's version. Every public header includes this one, and CMake and Meson read it.
#pragma once

#define PMC_VERSION_MAJOR 0
#define PMC_VERSION_MINOR 1
#define PMC_VERSION_PATCH 2
