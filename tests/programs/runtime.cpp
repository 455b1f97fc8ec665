// The one file of a module that includes pmc.hpp. The others make do with scope.hpp.
#include <pmc/pmc.hpp>
