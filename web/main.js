// Connects the parts of the page, and draws them whenever the view changes.
import {comparing} from './comparison.js';
import {drawDetail} from './detail.js';
import {byId} from './dom.js';
import {connectFlame, drawFlame} from './flame.js';
import {connectHeader, drawHeader} from './header.js';
import {listLines} from './lines.js';
import {connectTable, drawTable} from './table.js';
import {followView, preview, view} from './view.js';

function drawPage(changes) {
  if ('event' in changes || 'tree' in changes) drawHeader();
  if (!view.event) {
    byId('graph').hidden = byId('detail').hidden = true;
    byId('status').textContent = 'No scope has run.';
    return;
  }
  const listing = listLines();
  drawFlame(listing.selected, changes);
  drawDetail(listing.selected);
  drawTable(listing, changes);
}

if (comparing) document.title = 'pmc comparison';
connectHeader();
connectFlame();
connectTable();
followView(drawPage);
addEventListener('resize', () => preview({}));
