// Only one timer's callback leads to this script's variables. It runs until the file argv[2] exists.
'use strict';
const fs = require('fs');

class InScript {}
const kept = Array.from({ length: 2000 }, () => new InScript());

function tick() {
  fs.writeSync(1, 'ready\n');
  while (!fs.existsSync(process.argv[2])) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
  }
  setTimeout(() => kept, 600000);
  setImmediate(fs.writeSync, 1, 'resting\n');
}

global.gc();
global.gc();
setTimeout(tick, 1);
