// Prints the allocations and their bytes for each way of asking mimalloc for memory.
#include <pmc/check.hpp>

#include <mimalloc-new-delete.h>
#include <mimalloc.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

template <class Allocate>
void print_counts(const Allocate& allocate) {
    const pmc::counts found = pmc::measure("allocations,allocated-bytes", [&] {
        void* const block = allocate();
        pmc::keep(block);
        mi_free(block);
    });
    if (found["allocations"].value())
        std::printf("%d:%d ", static_cast<int>(found["allocations"].raw()),
                    static_cast<int>(found["allocated-bytes"].raw()));
    else
        std::printf("none ");
}

} // namespace

int main() {
    mi_heap_t* const heap = mi_heap_new();
    print_counts([] { return ::operator new(10, std::nothrow); });
    print_counts([] { return mi_stl_allocator<int>{}.allocate(5); });
    print_counts([] { return mi_zalloc(30); });
    print_counts([] { return reallocarray(nullptr, 4, 10); });
    print_counts([&] { return mi_heap_calloc(heap, 5, 10); });
    print_counts([] { return mi_strdup("12345"); });
    print_counts([] { return mi_realpath("/", nullptr); });
}
