// Compiles as it stands. Each macro brings in a line that must not.
#include <pmc/group.hpp>
#include <pmc/scope.hpp>

pmc::count use([[maybe_unused]] const char* name) {
#if defined(POINTER_AS_NAME)
    PMC_SCOPE(name);
#elif defined(ARRAY_AS_NAME)
    const char array[] = "on the stack";
    PMC_SCOPE(array);
#else
    PMC_SCOPE("literal");
#endif

    const pmc::group<pmc::instructions> group;
    const auto counts = group.read() - group.read();
#if defined(ABSENT_EVENT)
    return counts.get<pmc::cycles>();
#else
    return counts.get<pmc::instructions>();
#endif
}
