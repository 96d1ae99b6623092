import * as z from "zod";
import { type Engine, ignoring } from "./engine.ts";

const imageInfo = z.object({
  Id: z.string(),
  Size: z.number(),
  RootFS: z.object({ Layers: z.array(z.string()).nullish() }),
  Os: z.string(),
  Architecture: z.string(),
  RepoTags: z.array(z.string()).nullish(),
  RepoDigests: z.array(z.string()).nullish(),
  Config: z
    .object({
      StopSignal: z.string().optional(),
      WorkingDir: z.string().optional(),
      User: z.string().optional(),
      Env: z.array(z.string()).nullish(),
    })
    .nullish(),
});
export type ImageInfo = z.infer<typeof imageInfo>;

export const inspectImage = (engine: Engine, name: string): Promise<ImageInfo | undefined> =>
  engine.json(imageInfo, "GET", `/images/${name}/json`).catch(ignoring(404));
