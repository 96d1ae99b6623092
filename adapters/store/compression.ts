// How a record is compressed. DynamoDB charges a write for each kilobyte that it has begun, and most of a small record is the
// names of its fields. So zlib is given those names beforehand, as a preset dictionary, and no record has to spell them out.
import { deflateSync, unzipSync } from "node:zlib";

/**
 * The outlines of a host's record and of a job's. **Never edit this text:** a stored record can be read only with the very
 * dictionary that it was written with. A field that is missing from it merely takes a few more bytes.
 */
const dictionary = Buffer.from(
  [
    '{"format":1,"revision":,"name":"","fleet":"","instance":{"type":"","market":"on-demand","zone":"","subnetId":"subnet-",',
    '"price":0.,"arch":"x86","cpus":,"memoryBytes":,"gpus":[{"id":"GPU-","name":"NVIDIA ","memoryBytes":}],',
    '"image":"/aws/service/ecs/optimized-ami/amazon-linux-2023/recommended/image_id","clientToken":"","calledAt":,',
    '"mayExist":false,"id":"i-0","publicAddress":"","claimedAt":,"launchedAt":,"readyAt":,"idleSince":,"idleSeconds":,',
    '"jobIds":[],"tags":{},"diskBytes":},"ssh":{"hops":[{"hostname":"","port":22,"user":"berth","keys":[""],',
    '"hostKeys":["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI"]}],"installId":"","doorbellToken":"","env":{},',
    '"node":{"mirror":"https://nodejs.org/dist","version":"","sha256":["",""]}},',
    '"enrolment":{"installed":"","requested":false,"notBefore":,"leasedUntil":0},',
    '"rules":{"allow":{"privileged":false,"volumes":false}},"intent":"serve","health":{"bootId":"","addresses":[""],',
    '"disk":{"path":"/var/lib/docker","totalBytes":,"freeBytes":,"totalInodes":,"freeInodes":},"evictableBytes":0,',
    '"reservedBytesWritten":0,"images":["docker.io/library/:latest"],"runtimes":["docker","process"],',
    '"cgroups":{"version":2,"limitsProcesses":true},"warnings":[]},"reservations":{"":{"owner":"","team":""}}}',

    '{"id":"","name":"","owner":"","team":"","state":"running","waiting":null,"verdict":null,"submittedAt":"","finishedAt":null,',
    '"stopRequestedAt":null,"parent":"","index":,"variables":{},"format":2,"revision":,"placements":1,"grown":{},',
    '"launches":{"failures":0,"shortages":0},"waitingSince":,"attempts":[{"id":"","number":1,"host":"","fleet":"",',
    '"runtime":"docker","reserved":{"cpus":,"memoryBytes":,"diskBytes":0,"gpus":[]},',
    '"instance":{"id":"i-0","type":"","market":"spot","zone":"","price":0.,"share":0.},"placedAt":"","startedAt":"",',
    '"verdict":{"reason":"completed","phase":"run","exitCode":0,"message":"The job exited with code 0 after ","hint":null,',
    '"evidence":{"limitBytes":,"peakBytes":,"oomKills":0}},"pull":{"failures":0},"outputs":[],',
    '"timeline":[{"at":"Z","kind":"pulled","message":" is on the host."},',
    `{"at":"Z","kind":"created","message":"The job's container was created."},`,
    '{"at":"Z","kind":"started","message":"The command started."},',
    '{"at":"Z","kind":"exited","message":"The command exited with code 0."}],',
    '"usage":{"stepSeconds":,"memoryBytes":[],"cpus":[],"diskBytes":[],"peak":{"memoryBytes":,"cpus":,"diskBytes":}},',
    '"stage":"ended","skippedVolumes":[],"storedLogBytes":,"seq":,"execution":{"generation":1,"dueAt":},"closedAt":""}]}',
  ].join(""),
);

export const compressed = (record: string): Buffer => deflateSync(record, { dictionary });

/** The JSON in an item's `record` attribute. */
export const textOf = (stored: string | Uint8Array): string =>
  typeof stored === "string" ? stored : unzipSync(stored, { dictionary }).toString();
