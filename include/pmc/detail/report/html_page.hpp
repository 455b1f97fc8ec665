// The HTML report's markup. The script fills it in.
#pragma once

#include <pmc/detail/base/platform.hpp>

PMC_DETAIL_BEGIN

inline constexpr const char* html_head = R"page(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>pmc report</title>
)page";

inline constexpr const char* html_body = R"page(
</head>
<body>
<header>
  <h1>pmc</h1>
  <p id="summary"></p>
  <select id="thread" aria-label="Threads"><option value="-1">All threads</option></select>
</header>
<noscript>This report needs JavaScript. The table and JSON formats do not.</noscript>
<nav id="events" aria-label="Event"></nav>
<section>
  <div class="bar"><h2>Flame graph</h2><div id="trail"></div></div>
  <div id="flame"></div>
</section>
<main>
  <section id="scopes">
    <div class="bar">
      <h2>Scopes</h2>
      <label><input id="flat" type="checkbox"> Flat</label>
      <input id="filter" type="search" placeholder="Filter by name" aria-label="Filter by name">
    </div>
    <div id="tree" role="treegrid" tabindex="0" aria-label="Scopes">
      <div id="headings" class="line" role="row"></div>
      <div id="lines"></div>
    </div>
  </section>
  <section id="detail"></section>
</main>
<section id="notes" hidden><h2>What is missing</h2></section>
)page";

PMC_DETAIL_END
