// @ts-check
// Runs a Python script in Pyodide, with a local directory mounted as /stage.
// node compile.mjs PYODIDE_DIRECTORY STAGE_DIRECTORY

import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [pyodideDirectory, stageDirectory] = process.argv.slice(2);
const { loadPyodide } = await import(pathToFileURL(join(pyodideDirectory, "pyodide.mjs")).href);
// The column numbers of tracebacks are about a tenth of the compressed bytecode.
const env = { PYTHONHASHSEED: "0", PYTHONNODEBUGRANGES: "1" };
const python = await loadPyodide({ indexURL: pyodideDirectory, env });
python.mountNodeFS("/stage", stageDirectory);
python.runPython("exec(open('/stage/compile.py').read())");
