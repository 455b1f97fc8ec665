// Reports that pmc writes by itself, where processes share a path or cannot write to it.
#include "report/scratch.hpp"
#include "support/machine.hpp"

#include <sched.h>
#include <sys/mount.h>

#include <chrono>
#include <thread>

namespace never_lost_test {

using namespace samples;

class at_exit : public scratch {
protected:
    /// A process starts, does `meanwhile`, and ends.
    template <class Work>
    bool run_and_exit(const char* destinations, Work meanwhile) {
        return run([&] {
            begin_report_history();
            meanwhile();
            return write_reports(data_of(sample), destinations, {true});
        });
    }

    bool exit_to(const char* destinations) {
        return run_and_exit(destinations, [] {});
    }
};

/// Files' times advance only at the kernel's tick.
void let_time_pass() { std::this_thread::sleep_for(std::chrono::milliseconds{25}); }

TEST_CASE_FIXTURE(at_exit, "a process without scopes replaces no report, unless it asks to") {
    profile_data idle = empty({});
    std::ofstream{"a.json"} << "parent";
    std::ofstream{"b.json"} << "";
    CHECK(run([&] { return write_reports(idle, "a.json,b.json,c.json", {true}); }));
    CHECK(contents("a.json") == "parent");
    CHECK(err == "pmc: process 77 recorded no scope, so it leaves a.json as it is\n");
    const std::string nothing = pmc::render(make_profile(idle), pmc::format::json);
    CHECK(contents("b.json") == nothing);
    CHECK(contents("c.json") == nothing);

    CHECK(run([&] { return pmc::write_report(make_profile(idle), "a.json"); }));
    CHECK(contents("a.json") == nothing);
}

TEST_CASE_FIXTURE(at_exit, "a path takes the host's name and variables") {
    CHECK(run_and_exit("%h-%q{RANK}-%q{ RANK }.csv,json:100%-%x", [] { setenv("RANK", "%p", 1); }));
    const std::string host{trim(contents("/proc/sys/kernel/hostname"))};
    CHECK(file_names() == std::set<std::string>{host + "-%p-%p.csv", "100%-%x"});
    CHECK(err == "");
}

TEST_CASE_FIXTURE(at_exit,
                  "a variable that is unset or mistyped is named, and the report written") {
    CHECK(exit_to("a-%q{NO_SUCH_RANK}.csv"));
    CHECK(err.find("NO_SUCH_RANK is not set") != std::string::npos);
    CHECK(contents("a-77.csv") == as(pmc::format::csv));
    CHECK(exit_to("b-%qRANK.csv"));
    CHECK(err.find("%q without {VARIABLE}") != std::string::npos);
    CHECK(contents("b-%qRANK.csv") == as(pmc::format::csv));
}

TEST_CASE_FIXTURE(at_exit, "a report goes beside one that another process wrote meanwhile") {
    CHECK(run_and_exit("a.csv,b.prom", [] {
        let_time_pass();
        for (const char* path : {"a.csv", "b.prom", "b.77.prom"}) std::ofstream{path} << "another";
    }));
    CHECK(err.find("pmc: another process wrote a.csv while this one ran, so this report is in "
                   "a.77.csv; put %p") == 0);
    CHECK(contents("a.csv") + contents("b.prom") + contents("b.77.prom") ==
          "anotheranotheranother");
    CHECK(contents("a.77.csv") == as(pmc::format::csv));
    CHECK(contents("b.77.77.prom").find(R"(file="b.77.77.prom")") != std::string::npos);
}

TEST_CASE_FIXTURE(at_exit, "processes that end together each keep their report") {
    CHECK(run([&] {
        begin_report_history();
        int gate[2];
        if (pipe(gate) != 0) return false;
        for (int process = 1; process <= 8; ++process) {
            if (fork() != 0) continue;
            profile_data own = data_of(sample);
            own.process_id = process;
            close(gate[1]);
            char byte = 0;
            _exit(read(gate[0], &byte, 1) == 0 && write_reports(own, "a.json", {true}) ? 0 : 1);
        }
        close(gate[1]);
        while (wait(nullptr) > 0) {
        }
        return true;
    }));
    CHECK(file_names().size() == 8);
}

TEST_CASE("a time in a path or a report is that of gmtime_r()") {
    for (u64 seconds = 0; seconds < 5'000'000'000; seconds += 1'000'003) {
        const auto time = static_cast<time_t>(seconds);
        tm fields{};
        char expected[32];
        (void)std::strftime(expected, sizeof expected, "%FT%T.007Z", gmtime_r(&time, &fields));
        if (utc_text(seconds * 1'000'000'000 + 7'999'999) != expected) FAIL(expected);
    }
    CHECK(expand_path("a-%t.json", 77, 951'868'799'250'000'000, complain) ==
          "a-20000229T235959.250Z.json");
}

TEST_CASE_FIXTURE(at_exit,
                  "an earlier run's file, and the process's own, are replaced in silence") {
    files::create_symlink("b.csv", "link.csv");
    CHECK(exit_to("a.csv"));
    CHECK(run_and_exit("a.csv,b.csv", [&] {
        for (const char* path : {"./b.csv", "link.csv"}) {
            let_time_pass();
            pmc::write_report(sample, path);
        }
    }));
    CHECK(err == "");
}

TEST_CASE_FIXTURE(at_exit, "the table goes to stderr if no destination has the counts") {
    const std::string failure =
        "pmc: cannot write the report to no/a.csv: No such file or directory\n";
    CHECK_FALSE(exit_to("no/a.csv"));
    CHECK(err == failure + as(pmc::format::table));
    CHECK_FALSE(exit_to("no/a.csv,b.csv"));
    CHECK(err == failure);
    CHECK_FALSE(exit_to("folded[cycles]:a"));
    CHECK(err.find(as(pmc::format::table)) != std::string::npos);
}

TEST_CASE_FIXTURE(at_exit, "pmc takes no file for stderr that closes on exec") {
    for (const int flags : {0, O_CLOEXEC}) {
        run([&] {
            close(STDERR_FILENO);
            if (open(".err", O_WRONLY | flags) != STDERR_FILENO) return false;
            begin_report_history();
            pmc::write_report(sample, "no/a.csv,yaml");
            return write_reports(data_of(sample), "", {true});
        });
        CHECK(err.empty() == (flags == O_CLOEXEC));
    }
}

TEST_CASE_FIXTURE(at_exit, "a file that is mounted into a container is written in place") {
    const auto mount_file = [] {
        return (unshare(CLONE_NEWNS) == 0 || unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0) &&
               mount("none", "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
               mount("host.csv", "inside.csv", nullptr, MS_BIND, nullptr) == 0;
    };
    std::ofstream{"host.csv"} << std::string(100000, 'x');
    std::ofstream{"inside.csv"} << "hidden";
    const bool may_mount = run(mount_file);
    SKIP_UNLESS(may_mount);
    CHECK(run_and_exit("inside.csv", mount_file));
    CHECK(contents("host.csv") == as(pmc::format::csv));
    CHECK(contents("inside.csv") == "hidden");
    CHECK(file_names().size() == 2);
}

TEST_CASE_FIXTURE(at_exit, "a writable file in a directory that is not is written in place") {
    std::ofstream{"a.csv"} << "earlier";
    chmod("a.csv", 0666);
    chmod(".", 0755);
    CHECK(run([&] {
        const bool is_locked_out = geteuid() == 0 ? setuid(65534) == 0 : chmod(".", 0555) == 0;
        const bool written = is_locked_out && pmc::write_report(sample, "a.csv");
        chmod(".", 0755);
        return written;
    }));
    CHECK(contents("a.csv") == as(pmc::format::csv));
}

} // namespace never_lost_test
