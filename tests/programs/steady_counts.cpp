// Without an argument, prints how many allocations nine calls count as. With a seed, runs baseline
// checks of code that allocates and handles text, in an order of that seed, and prints those that
// fail. With "exact", prints the steady instructions of first calls into the C library.
#include <pmc/check.hpp>

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <numeric>
#include <random>
#include <sstream>

namespace {

template <class Object>
Object* used(Object* memory) {
    pmc::keep(memory);
    return memory;
}

void allocate_nine_times() {
    struct alignas(256) wide {
        char bytes[256];
    };
    void* aligned = nullptr;
    if (posix_memalign(&aligned, 64, 100) == 0) std::free(used(aligned));
    std::free(used(std::malloc(10)));
    std::free(used(std::realloc(used(std::calloc(10, 10)), 1 << 20)));
    std::free(used(strdup("text")));
    delete used(new int);
    delete used(new (std::nothrow) int);
    delete[] used(new int[100]);
    delete used(new wide);
}

std::size_t index_words(int test) {
    std::map<int, std::string> words;
    std::vector<std::string> all;
    for (int at = 0; at < 4 + test * 7 % 23; ++at)
        words[at * 7 % 11] = all.emplace_back(20 + at * (8 + test * 37 % 150), 'x');
    return words.size();
}

/// It uses string routines, itself and through the libraries, and has first uses.
std::size_t handle_text(int test) {
    static const std::string unit(3000, 'u');
    std::ostringstream out;
    out << test << ' ' << unit.c_str();
    const std::string text = out.str();
    std::vector<char> copy(100'000);
    (void)std::snprintf(copy.data(), copy.size(), "%s %s", text.c_str(), text.c_str());
    const char* const second = std::strstr(copy.data() + 1, text.c_str());
    return std::strspn(second, "0123456789 ") + (std::strcmp(copy.data(), second) < 0 ? 1 : 0);
}

} // namespace

int main(int argc, char** argv) {
    if (argc < 2) {
        const pmc::count found = pmc::measure("allocations", allocate_nine_times)["allocations"];
        const std::string text =
            found.value() ? std::to_string(found.raw()) : std::string{found.reason()};
        std::puts(text.c_str());
        return 0;
    }
    if (argv[1] == std::string_view{"exact"}) {
        const auto work = [] { return std::strtol("12", nullptr, 10) + getsid(0); };
        const pmc::counts found = pmc::measure("steady-instructions", work);
        return std::puts(std::to_string(found["steady-instructions"].value().value()).c_str()) < 0;
    }
    std::vector<int> tests(12);
    std::iota(tests.begin(), tests.end(), 0);
    std::shuffle(tests.begin(), tests.end(), std::mt19937{std::strtoul(argv[1], nullptr, 10)});
    for (const int test : tests) {
        const pmc::verdict found =
            pmc::check_baseline("words " + std::to_string(test),
                                "steady-instructions +1%, allocations +0, allocated-bytes +0, "
                                "peak-heap +0, system-calls +0",
                                [test] { return index_words(test) + handle_text(test); });
        if (!found) std::puts(found.message().c_str());
    }
}
