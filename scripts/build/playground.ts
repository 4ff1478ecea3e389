import "./diagnosis.ts";
