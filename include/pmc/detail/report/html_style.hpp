// The HTML report's style, light and dark.
#pragma once

#include <pmc/detail/base/platform.hpp>

PMC_DETAIL_BEGIN

inline constexpr const char* html_style = R"page(
:root {
  color-scheme: light dark;
  --page: #f4f5f7; --card: #fff; --text: #1c2128; --faint: #626b78; --rule: #dfe3e8;
  --accent: #c2480a; --fill: #f3a566; --tint: #fdeee1; --warn: #8a5a00; --tone: 88%, 73%;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #101317; --card: #191d23; --text: #e8ebef; --faint: #9aa4b1; --rule: #2e353e;
    --accent: #ffa463; --fill: #b4602a; --tint: #35271c; --warn: #e8bb55; --tone: 62%, 33%;
  }
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body {
  margin: 0 auto; padding: 16px 20px; max-width: 1700px; display: grid; gap: 12px;
  grid-template-columns: minmax(0, 1fr); background: var(--page); color: var(--text);
  font: 13px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums;
}
h1, h2, h3, p { margin: 0; }
h1 { font-size: 22px; color: var(--accent); }
h2 { font-size: 14px; overflow-wrap: anywhere; }
h3 { margin: 14px 0 4px; font-size: 12px; color: var(--faint); }
button, input, select { font: inherit; color: inherit; }
button { padding: 0; border: 0; background: none; cursor: pointer; }
input[type=search], select {
  padding: 4px 8px; max-width: 40vw; border: 1px solid var(--rule); border-radius: 6px;
  background: var(--card);
}
header, .bar { display: flex; gap: 14px; align-items: baseline; }
.bar { margin-bottom: 8px; white-space: nowrap; }
.bar h2, #summary { margin-right: auto; }
#summary, #trail, .faint { color: var(--faint); }
.warn { color: var(--warn); }
section { padding: 12px 14px; border: 1px solid var(--rule); border-radius: 8px; background: var(--card); }
main { display: grid; gap: 12px; grid-template-columns: minmax(0, 1fr) 420px; }
@media (max-width: 1100px) { main { grid-template-columns: minmax(0, 1fr); } }

#events { display: flex; flex-wrap: wrap; gap: 8px; }
#events button {
  flex: 1; padding: 7px 12px; border: 1px solid var(--rule); border-radius: 8px;
  background: var(--card); text-align: left; white-space: nowrap; max-width: 260px;
}
#events button > * { display: block; overflow: hidden; text-overflow: ellipsis; }
#events b { font-size: 17px; line-height: 25px; }
#events small { color: var(--faint); }
#events button[aria-pressed=true] { border-color: var(--accent); background: var(--tint); }
#events button:disabled { border-style: dashed; background: none; color: var(--faint); cursor: help; }
#events button:disabled b { font-size: 13px; font-weight: normal; }

#trail { overflow: hidden; text-overflow: ellipsis; }
#trail button { color: var(--accent); }
#flame { position: relative; max-height: 360px; overflow: hidden auto; }
.frame {
  position: absolute; height: 24px; border: solid var(--card); border-width: 0 1px 1px 0;
  border-radius: 3px; overflow: hidden; text-indent: 6px; text-overflow: ellipsis;
  white-space: pre; line-height: 23px; font-size: 12px; cursor: pointer;
  background: hsl(var(--hue), var(--tone));
}
.frame.plain { background: var(--rule); }
.frame.dim { opacity: .3; }
.frame:hover, .frame.chosen { box-shadow: inset 0 0 0 1.5px var(--text); }

#scopes { display: flex; flex-direction: column; }
#tree { flex: 1 1 320px; min-height: 0; height: 0; overflow: auto; outline-offset: 3px; }
#lines { position: relative; overflow-y: clip; }
#lines .line { position: absolute; width: 100%; cursor: pointer; }
#lines .line:hover { background: var(--page); }
#lines .line[aria-selected=true] { background: var(--tint); }
.line {
  display: grid; min-width: 700px; height: 26px; line-height: 25px;
  grid-template-columns: minmax(150px, 1fr) repeat(3, 76px) 130px repeat(3, 70px);
  border-bottom: 1px solid var(--rule);
}
.line > * { padding: 0 6px; text-align: right; white-space: pre; }
.line > :first-child { overflow: hidden; text-align: left; text-overflow: ellipsis; }
#headings { position: sticky; top: 0; z-index: 1; background: var(--card); color: var(--faint); }
#headings [aria-sort] { color: var(--accent); }
#headings [aria-sort=descending]::after { content: " \2193"; }
#headings [aria-sort=ascending]::after { content: " \2191"; }
.twist { display: inline-block; width: 16px; color: var(--faint); }
.meter {
  background: linear-gradient(var(--fill), var(--fill)) 8px 50% / calc((100% - 70px) * var(--part))
    8px no-repeat;
}

#detail h2 { max-height: 6em; overflow: auto; }
#detail table { width: 100%; border-collapse: collapse; }
#detail th { color: var(--faint); font-weight: normal; }
#detail th, #detail td { padding: 2px 0 2px 8px; border-bottom: 1px solid var(--rule); text-align: right; }
#detail tr > :first-child { padding-left: 0; text-align: left; overflow-wrap: anywhere; }
#detail .meter { width: 130px; }
#flat { vertical-align: -2px; }
.scroll { max-height: 230px; overflow: auto; }
.histogram { display: flex; align-items: end; gap: 1px; height: 70px; border-bottom: 1px solid var(--faint); }
.histogram div { flex: 1; max-width: 25%; margin: 0 auto; background: var(--fill); border-radius: 2px 2px 0 0; }
.histogram div:hover { background: var(--accent); }
.spread { display: flex; justify-content: space-between; margin-top: 3px; }
#notes p { margin-top: 4px; overflow-wrap: anywhere; }
)page";

PMC_DETAIL_END
