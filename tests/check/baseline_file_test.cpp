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

std::string replaced(std::string text, const std::string& from, const std::string& to) {
    for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
        text.replace(at, from.size(), to);
    return text;
}

std::string put(const std::string& path, const std::string& name, double value) {
    return update_baseline(path, [&](baseline& file) {
        file.entries[scratch_concat({name, " | e | k"})].value = value;
    });
}

TEST_CASE("a format 1 baseline is read, and written back as it was") {
    const baseline read = parse_baseline(format_1);
    CHECK(read.error.empty());
    CHECK(read.entries.size() == 4);
    CHECK(read.entries.find("sort/1000 | instructions | x86_64 gcc-12 optimised stepped")->value ==
          20370);
    CHECK(read.entries.all()[0]->identity.rfind(escape_field("#a|b;c\\\n ").append(" | "), 0) == 0);
    CHECK(baseline_text(read) == format_1);
}

TEST_CASE("a baseline reads the same however it was saved") {
    const std::string text = format_1;
    for (const std::string& saved :
         {replaced(text, "\n", "\r\n"), replaced(text, "\n", "\r"),
          replaced(text, "\n", " \t\n\n  "), replaced(text, " | ", "|"),
          replaced(text, " | ", "\t |   "), "\xef\xbb\xbf" + text,
          replaced(text, "gcc-12 ", "GCC-12   "),
          replaced(text, "pmc-baseline ", "PMC-Baseline\t "), text.substr(0, text.size() - 1),
          text + text.substr(text.rfind("sort/"))})
        CHECK(baseline_text(parse_baseline(saved)) == format_1);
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
        CHECK_MENTIONS(load_baseline(scratch.path).error, damaged.second);
        CHECK_MENTIONS(put(scratch.path, "b", 1), damaged.second);
        CHECK(scratch.text() == damaged.first);
    }
}

TEST_CASE("a path that cannot hold a baseline is refused") {
    const helpers::scratch_baseline scratch;
    CHECK_MENTIONS(load_baseline(scratch.directory).error, "not a regular file");
    CHECK_MENTIONS(put(scratch.directory + "/missing/file", "a", 1), "cannot write");
    REQUIRE(mkfifo(scratch.path.c_str(), 0600) == 0);
    CHECK_MENTIONS(load_baseline(scratch.path).error, "not a regular file");
    CHECK_MENTIONS(put(scratch.path, "a", 1), "not a regular file");

    const std::string huge = scratch.directory + "/huge";
    std::ofstream{huge} << "pmc-baseline 1\n";
    REQUIRE(truncate(huge.c_str(), 65 << 20) == 0);
    CHECK_MENTIONS(load_baseline(huge).error, "larger than 64 MiB");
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
    std::vector<pid_t> writers(8);
    for (size_t writer = 0; writer < writers.size(); ++writer)
        writers[writer] = helpers::start_child([&] {
            for (int entry = 0; entry < 10; ++entry)
                if (!put(scratch.path, concat({writer, '-', entry}), 1).empty()) return 1;
            return 0;
        });
    for (const pid_t writer : writers) CHECK(helpers::wait_for(writer) == 0);
    CHECK(load_baseline(scratch.path).entries.size() == 80);
}

TEST_CASE("a writer that is killed leaves the file whole and unlocked") {
    const helpers::scratch_baseline scratch;
    scratch.write(format_1);
    for (unsigned round = 0; round < 20; ++round) {
        const pid_t writer = helpers::start_child([&] {
            for (double value = 0; put(scratch.path, "busy", value).empty();) ++value;
            return 1;
        });
        usleep(500 + 170 * round);
        kill(writer, SIGKILL);
        CHECK(helpers::wait_for(writer) == 128 + SIGKILL);
        baseline left = load_baseline(scratch.path);
        left.entries.erase("busy | e | k");
        CHECK(baseline_text(left) == format_1);
    }
    CHECK(put(scratch.path, "after", 1).empty());
    CHECK(list_system_directory(scratch.directory).size() == 1);
}

} // namespace baseline_file_test
