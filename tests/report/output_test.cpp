#include "report/scratch.hpp"

#include <pmc/detail/runtime/intervals.hpp>

namespace output_test {

using namespace samples;

TEST_CASE_FIXTURE(scratch, "a destination is read as people type it") {
    CHECK(report_to(" a.JSON ,, b.htm,c.prom, CSV : d.json,run-12:30.folded,e.github.json,"
                    "folded [page-faults][Threads]:f,./g,h-%p.txt, StdOut\r\n"));
    CHECK(contents("a.JSON") == as(pmc::format::json));
    CHECK(contents("b.htm") == as(pmc::format::html));
    CHECK(contents("c.prom").find("\npmc_calls_total{scope=\"main\",file=\"c.prom\"} 0\n") !=
          std::string::npos);
    CHECK(contents("d.json") == as(pmc::format::csv));
    CHECK(contents("run-12:30.folded") == as(pmc::format::folded));
    CHECK(contents("e.github.json") == as(pmc::format::github));
    CHECK(contents("f") == as(pmc::format::folded, {"page-faults", true}));
    CHECK(contents("g") == as(pmc::format::table));
    CHECK(contents("h-77.txt") == as(pmc::format::table));
    CHECK(out == as(pmc::format::table));
    CHECK(err.empty());
    CHECK(file_names().size() == 9);
}

TEST_CASE_FIXTURE(scratch, "stderr is the default, and none is silent") {
    CHECK(report_to(" "));
    CHECK(err == as(pmc::format::table));
    CHECK(report_to("json"));
    CHECK(err == as(pmc::format::json));
    CHECK(report_to(" None "));
    CHECK(out + err == "");
    CHECK(file_names().empty());
}

TEST_CASE("only a trace asks for tracing") {
    for (const char* wanted : {"trace:a.json", "a.csv, b.Trace", "a.trace.json", " TRACE "})
        CHECK(wants_trace(wanted));
    for (const char* other : {"", "none", "trace.json", "json:a.trace", "a.trace/b", "[trace"})
        CHECK_FALSE(wants_trace(other));
}

TEST_CASE_FIXTURE(scratch, "an unknown format is named, and the table is still printed once") {
    for (const char* destinations : {"yaml:a.json", "a.yaml", "yaml", "yaml,stderr"}) {
        CHECK_FALSE(report_to(destinations));
        CHECK(err == std::string{"pmc: unknown report format 'yaml'; write FORMAT:PATH, where "
                                 "FORMAT is one of "} +
                         known_formats + '\n' + as(pmc::format::table));
    }
    CHECK(file_names().empty());
}

TEST_CASE_FIXTURE(scratch, "asking for what was not measured says why") {
    CHECK_FALSE(report_to("folded[cycles]:stdout"));
    CHECK(err == std::string{"pmc: the report has no values for 'cycles': "} + no_pmu + '\n');
    CHECK(out.empty());
    CHECK_FALSE(report_to("table[thread]:stdout"));
    CHECK(err.find("neither `threads` nor") != std::string::npos);
    CHECK_FALSE(report_to("a.trace"));
    CHECK(err.find("no trace was recorded") != std::string::npos);
}

TEST_CASE_FIXTURE(scratch, "a forked child leaves its parent's file alone") {
    std::ofstream{"a.json"} << "parent";
    CHECK(run([&] {
        return write_reports(data_of(sample), "a.json,b-%p.csv,csv:./c,/dev/null", {true, true});
    }));
    CHECK(contents("a.json") == "parent");
    CHECK(file_names() == std::set<std::string>{"a.json", "a.77.json", "b-77.csv", "c.77"});
}

TEST_CASE_FIXTURE(scratch, "a failure has one message, keeps errno and spares the others") {
    CHECK(run([&] {
        errno = EDOM;
        return !pmc::write_report(sample, "no/such.json,/dev/full,b.csv") && errno == EDOM;
    }));
    CHECK(err == "pmc: cannot write the report to no/such.json: No such file or directory\n"
                 "pmc: cannot write the report to /dev/full: No space left on device\n");
    CHECK(contents("b.csv") == as(pmc::format::csv));
}

TEST_CASE_FIXTURE(scratch, "a write that stops half way leaves the earlier file whole") {
    std::ofstream{"a.json"} << "earlier";
    CHECK_FALSE(run([&] {
        const rlimit small{1000, 1000};
        setrlimit(RLIMIT_FSIZE, &small);
        return pmc::write_report(sample, "a.json");
    }));
    CHECK(err == "pmc: cannot write the report to a.json: File too large\n");
    CHECK(contents("a.json") == "earlier");
    CHECK(file_names().size() == 1);
}

TEST_CASE_FIXTURE(scratch, "a closed pipe raises no signal, and the host's own is kept") {
    CHECK(run([&] {
        int ends[2];
        sigset_t signals;
        if (pipe(ends) != 0 || close(ends[0]) != 0 || dup2(ends[1], 2) < 0) return false;
        (void)std::signal(SIGPIPE, SIG_DFL);
        if (pmc::write_report(sample)) return false;
        pthread_sigmask(SIG_SETMASK, nullptr, &signals);
        if (sigismember(&signals, SIGPIPE) == 1) return false;

        sigaddset(&signals, SIGPIPE);
        pthread_sigmask(SIG_SETMASK, &signals, nullptr);
        (void)raise(SIGPIPE);
        pmc::write_report(sample);
        sigpending(&signals);
        return sigismember(&signals, SIGPIPE) == 1;
    }));
}

TEST_CASE_FIXTURE(scratch, "links are followed and permissions kept") {
    files::create_directory("in");
    files::create_symlink("real.csv", "in/link.csv");
    CHECK(report_to("in/link.csv"));
    chmod("in/real.csv", 0640);
    CHECK(report_to("json:in/link.csv"));
    CHECK(files::is_symlink("in/link.csv"));
    CHECK(contents("in/real.csv") == as(pmc::format::json));
    CHECK(files::status("in/real.csv").permissions() == files::perms{0640});

    files::create_symlink("loop.csv", "loop.csv");
    CHECK_FALSE(report_to("loop.csv"));
    CHECK(files::is_symlink("loop.csv"));
}

TEST_CASE_FIXTURE(scratch, "a FIFO is written to, and without a reader does not hold the host") {
    REQUIRE(mkfifo("pipe.folded", 0600) == 0);
    CHECK_FALSE(report_to("pipe.folded"));
    const int reader = open("pipe.folded", O_RDONLY | O_NONBLOCK);
    CHECK(report_to("pipe.folded"));
    char received[200] = {};
    CHECK(read(reader, received, sizeof received - 1) > 0);
    CHECK(received == as(pmc::format::folded));
    close(reader);
}

TEST_CASE_FIXTURE(scratch, "what the program has buffered comes before a report on stdout") {
    for (const char* destination : {"csv:stdout", "csv:/proc/self/fd/1"}) {
        CHECK(run([&] {
            std::printf("result: ");
            return pmc::write_report(sample, destination);
        }));
        CHECK(out == "result: " + as(pmc::format::csv));
    }
}

TEST_CASE_FIXTURE(scratch, "quotes, `off` and a dash mean what they do elsewhere") {
    CHECK(report_to("off"));
    CHECK(err == "");
    CHECK(report_to(" \"a.csv,json:-\"\r\n"));
    CHECK(out == as(pmc::format::json));
    CHECK(report_to("'b.csv','c.csv'"));
    CHECK(file_names() == std::set<std::string>{"a.csv", "b.csv", "c.csv"});
    CHECK(pmc::detail::wants_trace("'run.trace'"));
}

/// FORMAT:PATH| for each destination, with + for [all] and ? if it is doubtful.
std::string outline(std::string_view list) {
    std::string text;
    while (!list.empty())
        if (const destination where = take_destination(list); !where.path.empty())
            append(text, {where.format_text, where.options.all_columns ? "+:" : ":", where.path,
                          where.is_doubtful ? "?|" : "|"});
    return text;
}

TEST_CASE("other separators, quotes and misplaced options do what was meant") {
    for (const char* typed :
         {"a.json b.csv", "a.json;b.csv;", "a.json ; b.csv", "a.json\r\nb.csv\r\n",
          R"("a.json" 'b.csv')", R"(json:"a.json",csv: 'b.csv')", R"("json:a.json";"csv:b.csv")",
          "json:a.json csv:b.csv", "none;a.json\tb.csv"})
        CHECK_MESSAGE(outline(typed) == "json:a.json|csv:b.csv|", std::string{typed});
    for (const char* typed : {"stderr[all] d/a.json", "stderr [all],d/a.json",
                              "table:stderr[all];d/a.json", "table[all]\nd/a.json"})
        CHECK_MESSAGE(outline(typed) == "table+:stderr|json:d/a.json|", std::string{typed});
    CHECK(outline("stderr json;/a.txt[all]") == "table:stderr|json:stderr|txt+:/a.txt|");
    CHECK(outline("/d/a.json /d/b.csv") == "json:/d/a.json|csv:/d/b.csv|");
    CHECK(outline("my files/bob's run [1].json") == "json:my files/bob's run [1].json|");
    CHECK(outline("csv:'a.json b;c'") == "csv:a.json b;c|");
}

TEST_CASE("any text is read to its end") {
    const std::string_view parts[] = {"",  "json", "stderr", "a.csv", ":", ",",
                                      ";", " ",    "\n",     "\"",    "[", "]"};
    constexpr size_t kinds = std::size(parts);
    for (size_t choice = 0; choice < kinds * kinds * kinds * kinds; ++choice) {
        std::string text;
        for (size_t rest = choice; rest != 0; rest /= kinds) text += parts[rest % kinds];
        std::string_view list = text;
        for (size_t turn = 0; turn < text.size() && !list.empty(); ++turn) take_destination(list);
        if (!list.empty()) FAIL(text);
    }
}

TEST_CASE_FIXTURE(scratch, "a path that may be a slip is written, with a message") {
    files::create_directory("a.json d");
    for (const std::string path : {"json a.json", "a;b.json", "a.json d/b.json", "\"a.json"}) {
        CHECK(report_to(path.c_str()));
        CHECK(contents(path) == as(pmc::format::json));
        CHECK(err.find("pmc: '" + path + "' is taken for the name of one file") == 0);
    }
}

TEST_CASE_FIXTURE(scratch, "every setting loses the quotes around it") {
    CHECK(run([] {
        setenv("PMC_EVENTS", " \"off\"\r\n", 1);
        setenv("PMC_OUTPUT", "'a.csv','b.csv'", 1);
        change_setting("PMC_LABELS", "\" a='1' \"");
        return setting_view("PMC_EVENTS") == "off" && setting_view("PMC_LABELS") == "a='1'" &&
               setting_view("PMC_OUTPUT") == "'a.csv','b.csv'";
    }));
}

TEST_CASE("labels may have other separators than commas") {
    for (const char* typed : {"app=my api shard=3", "app=my api;shard=3;", "app=my api\r\nshard=3",
                              "app = 'my api'  shard = \"3\""}) {
        CHECK(read_labels(typed).text == R"(,app="my api",shard="3")");
        CHECK(read_labels(typed).faults.empty());
    }
    CHECK(read_labels("a= b='c d=e;f'").text == R"(,a="",b="c d=e;f")");
}

TEST_CASE("labels are read as people type them, and one that Prometheus would refuse is named") {
    const label_list clean =
        read_labels(" ' app = api,, Zone_2=\"a,b\" ,note=x=\\\"y\xff,none= '\r\n");
    CHECK(clean.text == R"(,app="api",Zone_2="a,b",note="x=\\\"y\\xff",none="")");
    CHECK(clean.faults.empty());
    for (const std::string wrong : {"my-app=1", "2nd=1", "=1", "__x=1", "le=1", "scope=1", "file=1",
                                    "a=2", "alone", "\xc3\xa9=1"}) {
        const label_list found = read_labels("a=1," + wrong + ",b=2");
        CHECK(found.text == R"(,a="1",b="2")");
        REQUIRE(found.faults.size() == 1);
        CHECK(found.faults[0].find('\'' + wrong.substr(0, wrong.find('=')) + '\'') !=
              std::string::npos);
    }
}

TEST_CASE("an interval is read as people type it") {
    for (const char* typed : {"90", "90s", " '90 S'\r\n", "1.5m", "1.5 min", "90000ms", "0.025h"})
        CHECK(read_interval(typed) == 90'000'000'000);
    for (const char* typed : {"", "0", "Off"}) CHECK(read_interval(typed) == 0);
    for (const char* typed : {"s", "-1s", "9ms", "1.2.3s", "1,5s", "10 years", "999d", "1e99"})
        CHECK_FALSE(read_interval(typed));
}

} // namespace output_test
