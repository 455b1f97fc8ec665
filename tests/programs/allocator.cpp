// Has scopes inside its own operator new, under a lock that cannot be taken twice.
#include <pmc/scope.hpp>

#include <pthread.h>

#include <cstdlib>
#include <new>

namespace {

pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

void* allocate_some(void*) {
    for (int turn = 0; turn < 100; ++turn) ::operator delete(::operator new(10));
    return nullptr;
}

} // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
    if (pthread_mutex_lock(&lock) != 0) std::abort();
    void* memory = nullptr;
    {
        PMC_SCOPE("new");
        memory = std::malloc(size);
    }
    pthread_mutex_unlock(&lock);
    return memory;
}

[[gnu::noinline]] void operator delete(void* memory) noexcept {
    const pmc::scope guard{"delete"};
    std::free(memory);
}

void operator delete(void* memory, std::size_t) noexcept { ::operator delete(memory); }

int main() {
    allocate_some(nullptr);
    pthread_t thread;
    pthread_create(&thread, nullptr, allocate_some, nullptr);
    pthread_join(thread, nullptr);
}
