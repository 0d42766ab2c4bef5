// Node's own modules are left unchecked, so that the type check needs no package from npm.
declare module "node:*";
