// Holds argv[2] sessions. SIGUSR2 prints V8's count of live bytes, and the longest stall since the
// last one. SIGWINCH writes a heap snapshot into the folder argv[3], and prints how long that took.
'use strict';
const [count, folder] = process.argv.slice(2);

class Session {
  constructor(id) {
    this.id = id;
    this.visits = Array.from({ length: 24 }, (_, i) => ({ at: i, url: `/page/${id}/${i}` }));
  }
}

const sessions = new Map();
let last, stall = 0;

for (let id = 0; id < count; id++) sessions.set(id, new Session(id));
setInterval(() => {
  const now = performance.now();
  stall = Math.max(stall, now - (last ?? now));
  last = now;
}, 1);
process.on('SIGUSR2', () => {
  global.gc();
  console.log(JSON.stringify({ live: process.memoryUsage().heapUsed, stall, size: sessions.size }));
  [last, stall] = [undefined, 0];
});
process.on('SIGWINCH', () => {
  const began = performance.now();
  require('v8').writeHeapSnapshot(`${folder}/heap`);
  console.log(JSON.stringify({ seconds: (performance.now() - began) / 1000 }));
});
console.log('ready');
