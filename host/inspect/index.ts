export { renderMermaid, renderTree } from './render.ts'
export { everyFiber, inspect, type CellView, type FiberView, type Inspection } from './report.ts'
