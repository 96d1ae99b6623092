// API Gateway: it matches the template's routes, checks SigV4 by the specification, and asks IAM about the caller.
import { createHash, createHmac } from "node:crypto";
import { isAllowed } from "./iam.ts";
import { ACCOUNT, arn } from "./template.ts";

export const sessionOf = (name) => `arn:aws:sts::${ACCOUNT}:assumed-role/Dev/${name}`;

const encoded = (text) =>
  encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
const sha256 = (content) => createHash("sha256").update(content).digest("hex");

/** The access key, if the signature is right for the secret "test". */
function signerOf({ method, url, headers, body }) {
  const [, key, scope, names, signature] =
    /Credential=(\w+)\/(\S+), SignedHeaders=(\S+), Signature=(\w+)/.exec(headers.authorization) ?? [];
  if (!scope?.endsWith("/us-east-1/execute-api/aws4_request")) return undefined;
  const [path, query] = url.split("?");
  const pairs = [...new URLSearchParams(query)].map((pair) => pair.map(encoded).join("=")).sort();
  const signed = names.split(";").map((name) => `${name}:${headers[name]}\n`);
  const canonical = [
    method,
    path.split("/").map(encoded).join("/"),
    pairs.join("&"),
    signed.join(""),
    names,
    sha256(body),
  ].join("\n");
  const toSign = ["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, sha256(canonical)].join("\n");
  const expected = [...scope.split("/"), toSign].reduce(
    (secret, part) => createHmac("sha256", secret).update(part).digest(),
    "AWS4test",
  );
  return expected.toString("hex") === signature ? key : undefined;
}

export class FakeGateway {
  constructor(template, invoke) {
    this.template = template;
    this.invoke = invoke;
    this.routes = template.all("AWS::ApiGatewayV2::Route").map((route) => {
      const [method, path] = route.RouteKey.split(" ");
      const pattern = new RegExp(
        `^${method === "ANY" ? "\\w+" : method} ${path.replace("{proxy+}", ".+").replace(/\{\w+\}/, "[^/]+")}$`,
      );
      const { IntegrationUri } = template
        .all("AWS::ApiGatewayV2::Integration")
        .find(({ id }) => route.Target.endsWith(id));
      return { ...route, pattern, IntegrationUri };
    });
    this.routes.sort((a, b) => a.RouteKey.includes("+") - b.RouteKey.includes("+"));
  }

  /** A user named admin has the admin policy, one named stranger has neither, and any other has the user policy. */
  async mayCall(user, method, path) {
    const policy = this.template
      .all("AWS::IAM::ManagedPolicy")
      .find(({ id }) => id.includes(user === "admin" ? "AdminPolicy" : "UserPolicy"));
    const resource = arn("execute-api", `${this.routes[0].ApiId}/$default/${method}${path}`);
    return user !== "stranger" && isAllowed([policy.PolicyDocument], { action: "execute-api:Invoke", resource });
  }

  /** `user` stands for a signature that has been checked. */
  async handle({ method, url, headers = {}, body = Buffer.alloc(0) }, user = signerOf({ method, url, headers, body })) {
    const [rawPath, rawQueryString = ""] = url.replace(/^\/api/, "").split("?");
    const route = this.routes.find(({ pattern }) => pattern.test(`${method} ${rawPath}`));
    const own = (status, message) => ({
      status,
      headers: { "content-type": "application/json" },
      bytes: Buffer.from(JSON.stringify({ message })),
    });
    if (!route) return own(404, "Not Found");
    const isSigned = route.AuthorizationType === "AWS_IAM";
    if (isSigned && !(user && (await this.mayCall(user, method, rawPath)))) return own(403, "Forbidden");

    const reply = await this.invoke(route.IntegrationUri, {
      version: "2.0",
      routeKey: route.RouteKey,
      rawPath,
      rawQueryString,
      headers: { ...headers, host: "api.example.com" },
      requestContext: {
        routeKey: route.RouteKey,
        domainName: "api.example.com",
        http: { method, path: rawPath },
        authorizer: isSigned ? { iam: { userArn: sessionOf(user) } } : undefined,
      },
      body: body.length > 0 ? body.toString("base64") : undefined,
      isBase64Encoded: body.length > 0,
    });
    return {
      status: reply.statusCode,
      headers: reply.headers,
      bytes: Buffer.from(reply.body, reply.isBase64Encoded ? "base64" : "utf8"),
    };
  }

  async request(method, url, body, { user = "admin", headers } = {}) {
    const answer = await this.handle({ method, url, headers, body: Buffer.from(JSON.stringify(body) ?? "") }, user);
    return { ...answer, body: /json/.test(answer.headers["content-type"]) ? JSON.parse(answer.bytes) : undefined };
  }
}
