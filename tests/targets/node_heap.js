// Holds objects in each way that a Node program can, and says "ready". Each holder has 2,000
// objects of a class of its own, and the word "hunter" is only ever data.
//   still    does nothing more; with --expose-gc it first prints V8's count of live bytes
//   busy     keeps the scavenger running, and replaces the head of a chain all the while
//   blocked  waits inside a function whose local holds objects
//   worker   has a thread that holds objects too
'use strict';
const { EventEmitter } = require('events');
const { Worker, isMainThread } = require('worker_threads');

const COUNT = 2000;
const mode = process.argv[2];

class Padded {
  constructor() { this.padding = new Array(100).fill(0); }
}
class InMap extends Padded {}
class InSet extends Padded {}
class InField extends Padded {}
class InPrivate extends Padded {}
class InListener extends Padded {}
class InTimer extends Padded {}
class InPromise extends Padded {}
class InClosure extends Padded {}
class InGlobal extends Padded {}
class InWeakMap extends Padded {}
class InDictionary extends Padded {}
class InSettings extends Padded {}
class InParsed extends Padded {}
class InLocal extends Padded {}
class InAsync extends Padded {}
class InWorker extends Padded {}
class InPlugin extends Padded {}
class OnlyWeak extends Padded {}
class Revision extends Padded {
  constructor(previous) { super(); this.previous = previous; }
}
class Vault {
  #contents = many(InPrivate);
  size() { return this.#contents.length; }
}

function many(Class) { return Array.from({ length: COUNT }, () => new Class()); }
function secret(number) { return `hunter${number.toString(36)}x`; }

const sessions = new Map();
const members = new Set();
const audit = { entries: null };
const bus = new EventEmitter().setMaxListeners(0);
const never = new Promise(() => {});
const editor = { latest: null };
const uploads = [];
const byToken = {};
const app = { locals: Object.create(null) };
const extras = new WeakMap();
const keys = [];
const plugins = [];
const weak = { map: new WeakMap(), references: [], registry: new FinalizationRegistry(() => {}) };
let vault, parsed;

function serve() {
  const cache = many(InClosure);
  setInterval(() => cache.length + vault.size() + parsed.length, 1e9);
}

// As a module that is required again and again.
function reload(version) {
  return require('vm').compileFunction(`return () => table; // ${version}`, ['table'],
    { filename: '/app/plugin.js' });
}

async function pump() {
  const backlog = many(InAsync);
  await never;
  return backlog;
}

function fill() {
  many(InMap).forEach((item, i) => sessions.set(secret(i), item));
  many(InSet).forEach((item) => members.add(item));
  many(InDictionary).forEach((item, i) => { byToken[secret(i)] = item; });
  many(InListener).forEach((item) => bus.on('refresh', function onRefresh() { return item; }));
  many(InTimer).forEach((item) => setTimeout(function keepPolling() { return item; }, 1e9));
  many(InPromise).forEach((item) => never.then(() => item));
  many(InWeakMap).forEach((item, i) => extras.set(keys[i] = {}, item));
  audit.entries = many(InField);
  app.locals.history = many(InSettings);
  app.locals[secret(2)] = new Array(10000).fill(0);
  globalThis.registry = many(InGlobal);
  vault = new Vault();
  parsed = JSON.parse(`{"${secret(1)}": null}`);
  parsed[secret(1)] = many(InParsed);
  for (let i = 0; i < COUNT; i++) editor.latest = new Revision(editor.latest);
  for (let i = 0; i < 100; i++) uploads.push(Buffer.alloc(100000, 1));
  for (let i = 0; i < 4; i++) plugins.push(reload(i)(many(InPlugin).slice(0, COUNT / 4)));
  serve();
  pump();
}

// Last, so that no collection comes between this and the census.
function addWeak() {
  for (const item of many(OnlyWeak)) {
    weak.map.set(item, { item });
    weak.references.push(new WeakRef(item));
    weak.registry.register(item, 0, item);
  }
}

function churn() {
  for (let i = 0; i < 300; i++) {
    editor.latest = new Revision(editor.latest.previous);
    JSON.parse(JSON.stringify(editor.latest.padding));
  }
}

function waitForever() {
  const held = many(InLocal);
  require('fs').writeSync(1, 'ready\n');
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600000);
  return held;
}

function finish() {
  if (mode === 'blocked') waitForever();
  if (mode === 'busy') setInterval(churn, 5);
  if (global.gc) {
    global.gc();
    global.gc();
    console.log(`live ${process.memoryUsage().heapUsed}`);
  }
  console.log('ready');
}

if (isMainThread) {
  fill();
  setTimeout(process.exit, 600000);
  // A WeakRef keeps its target until the turn ends.
  setImmediate(() => {
    addWeak();
    if (mode === 'worker') new Worker(__filename).once('message', finish);
    else setImmediate(finish);
  });
} else {
  const jobs = many(InWorker);
  const { parentPort } = require('worker_threads');
  parentPort.on('message', () => jobs.length);
  setImmediate(() => parentPort.postMessage('ready'));
}
process.on('exit', () => [sessions, members, audit, bus, editor, uploads, byToken, extras, keys, weak,
  plugins, app]);
