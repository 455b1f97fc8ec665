// A small service of asio, SQLite and zlib, with a scope for each stage of a request. Its clients
// are threads of the same process, on local sockets. It prints the CPU time of a request, in
// microseconds. An argument plants one cause of a bad p99, for the report to lead to.
//
// usage: service [lock|sleep|starve|faults|loop]
#include <pmc/pmc.hpp>
#include <pmc/sampler.hpp>

#include <asio.hpp>
#include <sched.h>
#include <sqlite3.h>
#include <sys/mman.h>
#include <zlib.h>

#include <atomic>
#include <cstdio>
#include <mutex>
#include <thread>
#include <vector>

namespace {

using local_socket = asio::local::stream_protocol::socket;
using namespace std::chrono_literals;

constexpr std::uint32_t clients = 4;
constexpr std::uint32_t requests_each = 500;

std::string_view planted;
std::mutex cache_lock;
std::atomic<bool> is_done{false};

/// A planted cause strikes one request in 50.
bool strikes(std::string_view cause, std::uint32_t key) {
    return planted == cause && key % 50 == 7;
}

class database {
public:
    database() {
        sqlite3_open(":memory:", &handle_);
        sqlite3_exec(
            handle_,
            "create table orders(id integer primary key, note text);"
            "with recursive n(i) as (select 1 union all select i + 1 from n where i < 3000)"
            "insert into orders select i, printf('order %d of %d', i, i * i) from n",
            nullptr, nullptr, nullptr);
        if (sqlite3_prepare_v2(handle_, "select note from orders where id >= ? limit 100", -1,
                               &select_, nullptr) != SQLITE_OK)
            std::abort();
    }
    database(const database&) = delete;
    database& operator=(const database&) = delete;
    ~database() {
        sqlite3_finalize(select_);
        sqlite3_close(handle_);
    }

    std::string query(std::uint32_t key) {
        PMC_FUNCTION();
        std::string rows;
        sqlite3_bind_int64(select_, 1, key);
        while (sqlite3_step(select_) == SQLITE_ROW)
            rows += reinterpret_cast<const char*>(sqlite3_column_text(select_, 0));
        sqlite3_reset(select_);
        if (strikes("sleep", key)) sqlite3_sleep(10); // as a busy handler does
        return rows;
    }

private:
    sqlite3* handle_ = nullptr;
    sqlite3_stmt* select_ = nullptr;
};

void look_in_cache() {
    PMC_FUNCTION();
    const std::lock_guard held{cache_lock};
}

[[gnu::always_inline]] inline std::uint32_t checksum(const std::string& text, int rounds) {
    std::uint32_t sum = 0;
    for (int round = 0; round < rounds; ++round)
        for (const char letter : text) sum = sum * 31 + static_cast<unsigned char>(letter);
    return sum;
}

[[gnu::noinline]] std::string render(const std::string& rows, std::uint32_t key) {
    PMC_FUNCTION();
    if (strikes("faults", key)) {
        constexpr std::size_t size = 16 << 20;
        void* buffer =
            mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(buffer, size, MADV_NOHUGEPAGE);
        pmc::keep(std::memset(buffer, 1, size));
        munmap(buffer, size);
    }
    return std::to_string(checksum(rows, strikes("loop", key) ? 5000 : 1)) + rows;
}

std::vector<Bytef> deflate_page(const std::string& page) {
    PMC_FUNCTION();
    uLongf size = compressBound(page.size());
    std::vector<Bytef> packed(size);
    compress(packed.data(), &size, reinterpret_cast<const Bytef*>(page.data()), page.size());
    packed.resize(size);
    return packed;
}

/// Answers each key with a size and that many bytes, until the client hangs up.
class connection {
public:
    explicit connection(local_socket socket) : socket_(std::move(socket)) {}

    void await_request() {
        asio::async_read(socket_, asio::buffer(&key_, sizeof key_),
                         [this](asio::error_code error, std::size_t) {
                             if (error) return;
                             answer();
                             await_request();
                         });
    }

private:
    void answer() {
        const pmc::task request{"request"};
        const auto running = request.run();
        pmc::tag_call(key_);
        look_in_cache();
        const std::vector<Bytef> body = deflate_page(render(orders_.query(key_), key_));
        PMC_SCOPE("send");
        const std::size_t size = body.size();
        asio::write(socket_, std::array{asio::buffer(&size, sizeof size), asio::buffer(body)});
    }

    local_socket socket_;
    database orders_;
    std::uint32_t key_ = 0;
};

void make_requests(local_socket socket, std::uint32_t first_key) {
    std::vector<char> body;
    for (std::uint32_t key = first_key; key < first_key + requests_each; ++key) {
        std::size_t size = 0;
        asio::write(socket, asio::buffer(&key, sizeof key));
        asio::read(socket, asio::buffer(&size, sizeof size));
        body.resize(size);
        asio::read(socket, asio::buffer(body));
    }
}

/// A thread without scopes, which takes the lock or the CPU from the service.
void disturb() {
    while (!is_done) {
        if (planted != "lock") continue;
        std::this_thread::sleep_for(5ms);
        const std::lock_guard held{cache_lock};
        std::this_thread::sleep_for(10ms);
    }
}

} // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): a failure may as well end the benchmark
int main(int count, char** arguments) {
    if (count > 1) planted = arguments[1];
    std::vector<std::thread> disturbers(planted == "starve" ? 3 : planted == "lock" ? 1 : 0);
    if (planted == "starve") {
        cpu_set_t one_cpu{};
        CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one_cpu);
        sched_setaffinity(0, sizeof one_cpu, &one_cpu);
    }
    asio::io_context context;
    std::vector<std::unique_ptr<connection>> connections;
    std::vector<local_socket> client_ends;
    for (std::uint32_t client = 0; client < clients; ++client) {
        local_socket server_end{context};
        asio::local::connect_pair(server_end, client_ends.emplace_back(context));
        connections.emplace_back(std::make_unique<connection>(std::move(server_end)))
            ->await_request();
    }
    { PMC_SCOPE("start"); } // a process's first scope takes milliseconds

    const std::clock_t start = std::clock();
    for (std::thread& each : disturbers) each = std::thread{disturb};
    std::vector<std::thread> threads(clients);
    for (std::uint32_t client = 0; client < clients; ++client)
        threads[client] =
            std::thread{make_requests, std::move(client_ends[client]), client * requests_each};
    threads.emplace_back([&] { context.run(); });
    context.run();
    for (std::thread& each : threads) each.join();
    is_done = true;
    for (std::thread& each : disturbers) each.join();
    std::printf("%.2f\n", static_cast<double>(std::clock() - start) * 1e6 / CLOCKS_PER_SEC /
                              (clients * requests_each));
}
