// A sampler never harms the program that holds it.
#include "fixtures.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <new>

namespace safety_test {
thread_local std::size_t allocations = 0;
} // namespace safety_test

[[gnu::noinline]] void* operator new(std::size_t size, const std::nothrow_t&) noexcept {
    ++safety_test::allocations;
    return std::malloc(size);
}
[[gnu::noinline]] void* operator new(std::size_t size) {
    void* memory = operator new(size, std::nothrow);
    if (memory == nullptr) std::abort();
    return memory;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

namespace safety_test {

using namespace support;

std::vector<int> open_descriptors() {
    std::vector<int> numbers;
    for (int number = 0; number < 1024; ++number)
        if (fcntl(number, F_GETFD) >= 0) numbers.push_back(number);
    return numbers;
}

int mapped_buffers() {
    std::ifstream maps{"/proc/self/maps"};
    int found = 0;
    for (std::string line; std::getline(maps, line);)
        found += mentions(line, "[perf_event]") ? 1 : 0;
    return found;
}

TEST_CASE("draining and looking up counts allocate nothing") {
    SKIP_UNLESS(has_perf());
    pmc::sampler sampler{"{page-faults,task-clock,no-such-event}:S,minor-faults"};
    sample_faults(sampler, 100);
    std::uint64_t faults = 0;
    const std::size_t before = allocations;
    sampler.drain([&](const pmc::sample& sample) {
        faults += sample.counts()["faults"].raw() + sample.counts()["no-such-event"].raw();
    });
    CHECK(allocations == before);
    CHECK(before > 0);
    CHECK(faults >= 100);
}

TEST_CASE("a drain ends although its visitor causes samples, and does not nest") {
    SKIP_UNLESS(has_perf());
    pmc::sampler sampler{each_fault};
    sampler.start();
    fault(5);
    std::size_t nested = 0;
    const std::size_t delivered = sampler.drain([&](const pmc::sample&) {
        fault(2);
        nested += discard(sampler);
    });
    CHECK(delivered >= 5);
    CHECK(nested == 0);
    CHECK(discard(sampler) >= 2 * delivered);
}

#if defined(__cpp_exceptions)
TEST_CASE("a visitor that throws leaves the other samples for the next drain") {
    SKIP_UNLESS(has_perf());
    pmc::sampler sampler{each_fault};
    sample_faults(sampler, 10);
    CHECK_THROWS_AS(sampler.drain([](const pmc::sample&) { throw 1; }), int);
    CHECK(sampler.totals()["page-faults"].value() == discard(sampler) + 1);
}
#endif

TEST_CASE("descriptors close on exec, and none is left, nor a mapping") {
    SKIP_UNLESS(has_perf());
    const std::vector<int> before = open_descriptors();
    const int buffers_before = mapped_buffers();
    {
        const pmc::sampler sampler{"{page-faults,task-clock}:S,minor-faults"};
        std::size_t added = 0;
        for (const int number : open_descriptors()) {
            if (std::find(before.begin(), before.end(), number) != before.end()) continue;
            CHECK(fcntl(number, F_GETFD) == FD_CLOEXEC);
            ++added;
        }
        CHECK(added == 4);
        CHECK(mapped_buffers() > buffers_before);
        CHECK(pmc::sampler{"page-faults,cpu-clock/period=1/"}.error() != "");
    }
    CHECK(open_descriptors() == before);
    CHECK(mapped_buffers() == buffers_before);
}

TEST_CASE("errno is left alone") {
    errno = EDOM;
    for (const pmc::target whom : {pmc::target{}, pmc::target::process(1 << 30)}) {
        pmc::sampler sampler{"{cache-misses,page-faults,context-switches}:S", whom};
        sampler.refresh(1);
        sampler.stop();
        discard(sampler);
        (void)sampler.error();
        (void)sampler.totals();
        (void)sampler.lost();
    }
    const int after = errno;
    CHECK(after == EDOM);
}

TEST_CASE("a fork child cannot disturb its parent's sampler, and can make its own") {
    SKIP_UNLESS(has_perf());
    std::optional<pmc::sampler> sampler{std::in_place, each_fault};
    sampler->start();
    fault(10);
    CHECK(status_of(spawn([&] {
              if (sampler->stop() || sampler->refresh(1) || discard(*sampler) != 0) return 1;
              if (!sampler->finished() || sampler->lost() + sampler->throttled() != 0) return 2;
              if (!mentions(sampler->error(), "fork")) return 3;
              if (!mentions(sampler->totals()["page-faults"].reason(), "fork")) return 4;
              pmc::sampler own{each_fault}; // probably at the address of the parent's buffer
              sampler.reset();
              own.start();
              fault(10);
              return discard(own) >= 10 ? 0 : 5;
          })) == 0);
    CHECK(discard(*sampler) >= 10);
    fault(100);
    CHECK(discard(*sampler) >= 100);
}

TEST_CASE("a visitor may fork") {
    SKIP_UNLESS(has_perf());
    pmc::sampler sampler{"page-faults,minor-faults"};
    sample_faults(sampler, 10);
    int child = -1;
    const std::size_t delivered = sampler.drain([&](const pmc::sample&) {
        if (child < 0) child = fork();
    });
    if (child == 0) _exit(static_cast<int>(delivered));
    CHECK(status_of(child) == 1);
    CHECK(delivered >= 20);
}

TEST_CASE("when the host closes and reuses every descriptor, its files are left alone") {
    SKIP_UNLESS(has_perf());
    CHECK(status_of(spawn([] {
              const int buffers_before = mapped_buffers();
              std::optional<pmc::sampler> sampler{std::in_place, "{page-faults,task-clock}:S"};
              sampler->start();
              fault(10);
              const std::vector<int> numbers = open_descriptors();
              const int file = open("/proc/self/status", O_RDONLY);
              for (const int number : numbers)
                  if (number > 2) dup2(file, number);
              close(file);

              if (sampler->stop() || sampler->descriptor() != -1) return 1;
              if (discard(*sampler) < 10) return 2;
              if (!mentions(sampler->error(), "closed")) return 3;
              if (sampler->totals()["page-faults"].value()) return 4;
              (void)sampler->lost();
              sampler.reset();
              if (lseek(numbers.back(), 0, SEEK_CUR) != 0) return 5;
              return open_descriptors() == numbers && mapped_buffers() == buffers_before ? 0 : 6;
          })) == 0);
}

TEST_CASE("with no descriptor free, the limit is named") {
    SKIP_UNLESS(has_perf());
    CHECK(status_of(spawn([] {
              const rlimit none{0, 0};
              setrlimit(RLIMIT_NOFILE, &none);
              if (!mentions(pmc::sampler{each_fault}.error(), "RLIMIT_NOFILE")) return 1;
              const pmc::sampler process{each_fault, pmc::target::process(getpid())};
              return mentions(process.error(), "RLIMIT_NOFILE") ? 0 : 2;
          })) == 0);
}

} // namespace safety_test
