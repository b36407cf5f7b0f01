import { ReactFlow } from "@xyflow/react";
import "@xyflow/react/dist/base.css";
import { createRoot } from "react-dom/client";

const place = document.querySelector("[data-island=editor]");
if (place) createRoot(place).render(<ReactFlow />);
