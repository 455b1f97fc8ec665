#include "check/helpers.hpp"

#include <pmc/detail/check/baseline/file.hpp>
#include <pmc/detail/os/system_files.hpp>

#include <sched.h>
#include <sys/mount.h>

#include <csignal>
#include <vector>

namespace baseline_file_test {

using namespace pmc::detail;

const char* const format_1 =
#include "check/format_1_baseline.inc"
    ;
const char* const format_1_details =
#include "check/format_1_details.inc"
    ;

std::string replaced(std::string text, const std::string& from, const std::string& to) {
    for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
        text.replace(at, from.size(), to);
    return text;
}

std::string put(baseline_file& file, const std::string& name, double value) {
    const std::string line =
        concat({appended_mark, name, " | e | k | ", entry_number(value), '\n'});
    const write_guard keep_host_safe;
    const locked_file lock{file.path()};
    const scratch_string error = file.refresh(lock);
    if (!error.empty()) return concat({error});
    file.add(line);
    return concat({file.save(lock, line)});
}

std::string put(const std::string& path, const std::string& name, double value) {
    baseline_file file{path, figures_kind};
    return put(file, name, value);
}

std::string error_of(const std::string& path) {
    return concat({baseline_file{path, figures_kind}.refresh()});
}

std::string sorted(const std::string& text, baseline_kind kind = figures_kind) {
    baseline read{kind};
    read.read(text);
    return concat({read.error(), read.sorted_text()});
}

/// Too large to be rewritten for each entry.
std::string large_baseline() {
    std::string text = "pmc-baseline 1\n";
    for (int entry = 1000; entry < 3000; ++entry) append(text, {'n', entry, " | e | k | 1\n"});
    return text;
}

TEST_CASE("a format 1 baseline is read, and written back as it was") {
    baseline read;
    read.read(format_1);
    const entry_list entries = read.starting_with({});
    REQUIRE(entries.size() == 4);
    CHECK(read.find("sort/1000 | instructions | x86_64 gcc-12 optimised stepped")->value == 20370);
    CHECK(concat({name_in(entries[0]->identity)}) == escape_field("#a|b;c\\\n "));
    CHECK(sorted(format_1) == format_1);
}

TEST_CASE("details in format 1 are read whole, and written with a line for each entry") {
    const std::string line =
        "orders | steady-instructions | x86_64 gcc-12 optimised stepped | 1500 | cpu avx2 "
        "glibc-2.36 | 1200 lexer<...>::scan() | 300 main::{lambda()#1}::operator()() const\n";
    const std::string migrated = sorted(format_1_details, details_kind);
    CHECK_MENTIONS(migrated, "\npmc-details 1\n" + line);
    CHECK(sorted(migrated, details_kind) == migrated);
}

TEST_CASE("a baseline reads the same however it was saved") {
    const std::string text = format_1;
    for (const std::string& saved :
         {replaced(text, "\n", "\r\n"), replaced(text, "\n", "\r"),
          replaced(text, "\n", " \t\n\n  "), replaced(text, " | ", "|"),
          replaced(text, " | ", "\t |   "), replaced(text, " | ", "\t| "), "\xef\xbb\xbf" + text,
          replaced(text, "gcc-12 ", "GCC-12   "),
          replaced(text, "pmc-baseline ", "PMC-Baseline\t "), text.substr(0, text.size() - 1),
          text + text.substr(text.rfind("sort/"))})
        CHECK(sorted(saved) == format_1);
}

TEST_CASE("an appended line replaces its entry, unless it was cut short") {
    const std::string start = "pmc-baseline 1\n# why\nb | e | k | ";
    CHECK(sorted(start + "1\n> b | e | k | 25\n") == start + "25\n");
    CHECK(sorted(start + "1\n> b | e | k | 25\n> b | e | k | 3") == start + "25\n");
}

TEST_CASE("a large file is appended to, and each user sees what others do to it") {
    const helpers::scratch_baseline scratch;
    const std::string large = large_baseline();
    scratch.write(large);
    baseline_file one{scratch.path, figures_kind};
    baseline_file other{scratch.path, figures_kind};
    const auto value_in = [](baseline_file& file, const std::string& name) {
        REQUIRE(file.refresh().empty());
        const baseline_entry* entry = file.content().find(name + " | e | k");
        return entry == nullptr ? -1 : entry->value;
    };
    CHECK(put(one, "n1500", 2).empty());
    CHECK(put(other, "a", 3).empty());
    CHECK(scratch.text() == large + "> n1500 | e | k | 2\n> a | e | k | 3\n");
    CHECK(value_in(one, "a") == 3);
    CHECK(value_in(other, "n1500") == 2);

    scratch.write(replaced(large, "| 1\n", "| 77\n") + "> cut | e | k | 1");
    CHECK(value_in(one, "n1500") == 77);
    CHECK(value_in(one, "a") == -1);
    CHECK(put(other, "b", 4).empty());
    CHECK(value_in(one, "b") == 4);
    CHECK_OMITS(scratch.text(), "cut");
}

TEST_CASE("a damaged or newer baseline is refused by line, and left as it is") {
    const std::pair<const char*, const char*> cases[] = {
        {"pmc-baseline 1\r\n\r\n<<<<<<< HEAD\r\na | e | k | 1\r\n", "line 3: a merge conflict"},
        {"pmc-baseline 1\na | e | k | 1\n=======\n", "line 3: a merge conflict"},
        {"# new\npmc-baseline 2\n", "line 2: format version 2 is newer"},
        {"int main() {}\n", "line 1: a baseline is UTF-8 text that starts with"},
        {"pmc-baseline 1\na | e | 1\n", "line 2: an entry has the form"},
        {"pmc-baseline 1\na | e | k | 1,5\n", "line 2: '1,5' is not a count"},
        {"pmc-baseline 1\na | e | k | -1\n", "line 2: '-1' is not a count"},
        {"pmc-baseline 1\na | e | k | 1\na | e | k | 2\n", "line 3: an earlier line"}};
    const helpers::scratch_baseline scratch;
    for (const auto& damaged : cases) {
        scratch.write(damaged.first);
        CHECK_MENTIONS(error_of(scratch.path), damaged.second);
        CHECK_MENTIONS(put(scratch.path, "b", 1), damaged.second);
        CHECK(scratch.text() == damaged.first);
    }
}

TEST_CASE("a path that cannot hold a baseline is refused") {
    const helpers::scratch_baseline scratch;
    CHECK_MENTIONS(error_of(scratch.directory), "not a regular file");
    CHECK_MENTIONS(put(scratch.directory + "/missing/file", "a", 1), "cannot write");
    REQUIRE(mkfifo(scratch.path.c_str(), 0600) == 0);
    CHECK_MENTIONS(error_of(scratch.path), "not a regular file");
    CHECK_MENTIONS(put(scratch.path, "a", 1), "not a regular file");

    const std::string huge = scratch.directory + "/huge";
    std::ofstream{huge} << "pmc-baseline 1\n";
    REQUIRE(truncate(huge.c_str(), 65 << 20) == 0);
    CHECK_MENTIONS(error_of(huge), "larger than 64 MiB");
}

TEST_CASE("an update sorts, and keeps comments, the mode and a symbolic link") {
    const helpers::scratch_baseline scratch;
    scratch.write("pmc-baseline 1\n# why c\nc | e | k | 3\na | e | k | 1\n# last\n");
    chmod(scratch.path.c_str(), 0640);
    const std::string link = scratch.directory + "/link";
    REQUIRE(symlink("baseline.txt", link.c_str()) == 0);
    CHECK(put(link, "b", 2.5).empty());
    CHECK(scratch.text() ==
          "pmc-baseline 1\na | e | k | 1\nb | e | k | 2.5\n# why c\nc | e | k | 3\n# last\n");
    struct stat status {};
    stat(scratch.path.c_str(), &status);
    CHECK((status.st_mode & 0777) == 0640);
    CHECK(list_system_directory(scratch.directory).size() == 2);
}

TEST_CASE("a file that cannot be replaced is written in place") {
    const helpers::scratch_baseline scratch;
    scratch.write("pmc-baseline 1\n\n\n\n\na | e | k | 123456789\n");
    constexpr int refused = 77;
    int code = refused;
    SUBCASE("because it is a mount point") {
        code = helpers::wait_for(helpers::start_child([&] {
            const char* path = scratch.path.c_str();
            if (unshare(CLONE_NEWNS) != 0 ||
                mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
                mount(path, path, nullptr, MS_BIND, nullptr) != 0)
                return refused;
            return put(scratch.path, "a", 1).empty() ? 0 : 1;
        }));
    }
    SUBCASE("because its directory is read-only") {
        chmod(scratch.directory.c_str(), 0500);
        if (geteuid() != 0) code = put(scratch.path, "a", 1).empty() ? 0 : 1;
        chmod(scratch.directory.c_str(), 0700);
    }
    SKIP_UNLESS(code != refused);
    CHECK(code == 0);
    CHECK(scratch.text() == "pmc-baseline 1\na | e | k | 1\n");
    CHECK(list_system_directory(scratch.directory).size() == 1);
}

TEST_CASE("writers at the same time lose no entry") {
    const helpers::scratch_baseline scratch;
    SUBCASE("in a new file") {}
    SUBCASE("in a large one") { scratch.write(large_baseline()); }
    std::vector<pid_t> writers(8);
    for (size_t writer = 0; writer < writers.size(); ++writer)
        writers[writer] = helpers::start_child([&] {
            baseline_file file{scratch.path, figures_kind};
            for (int entry = 0; entry < 10; ++entry)
                if (!put(file, concat({'w', writer, '-', entry}), 1).empty()) return 1;
            return 0;
        });
    for (const pid_t writer : writers) CHECK(helpers::wait_for(writer) == 0);
    baseline read;
    read.read(scratch.text());
    CHECK(read.starting_with("w").size() == 80);
}

TEST_CASE("a writer that is killed leaves the file whole and unlocked") {
    const helpers::scratch_baseline scratch;
    std::string text;
    SUBCASE("a small one") { text = format_1; }
    SUBCASE("a large one") { text = large_baseline(); }
    scratch.write(text);
    for (unsigned round = 0; round < 20; ++round) {
        const pid_t writer = helpers::start_child([&] {
            for (double value = 0; put(scratch.path, "busy", value).empty();) ++value;
            return 1;
        });
        usleep(500 + 170 * round);
        kill(writer, SIGKILL);
        CHECK(helpers::wait_for(writer) == 128 + SIGKILL);
        baseline left;
        left.read(scratch.text());
        left.erase("busy | e | k");
        CHECK(concat({left.error(), left.sorted_text()}) == text);
    }
    CHECK(put(scratch.path, "after", 1).empty());
    CHECK(list_system_directory(scratch.directory).size() == 1);
}

} // namespace baseline_file_test
