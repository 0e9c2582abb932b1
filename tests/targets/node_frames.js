// Keeps buffers at 2 MB a second, from code in one tier: "interpreted", "baseline" or "optimised".
// The tests know the lines of the three calls below.
'use strict';
const v8 = require('v8');

const uploads = [];

function keepUpload(number) {
  const size = 20000 + (number % 2);
  uploads.push(Buffer.alloc(size, 1));
}

function readBody(number) {
  if (number < 0) return;
  keepUpload(number);
}

function onRequest() {
  const number = uploads.length;
  readBody(number);
  return number;
}

const tier = process.argv[2];
const flags = { interpreted: '--no-sparkplug', baseline: '--always-sparkplug', optimised: '--opt' };

for (const flag of ['--allow-natives-syntax', '--no-maglev', '--no-opt', flags[tier]]) {
  v8.setFlagsFromString(flag);
}
if (tier === 'optimised') {
  const prepare = new Function('f', '%PrepareFunctionForOptimization(f)');
  [keepUpload, readBody, onRequest].forEach((f) => prepare(f));
  for (let i = 0; i < 20; i++) onRequest();
  new Function('f', '%OptimizeFunctionOnNextCall(f)')(onRequest);
}
setInterval(onRequest, 10);
setTimeout(() => console.log('ready'), 100);
setTimeout(process.exit, 600000);
