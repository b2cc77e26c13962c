# Some fields of a Pod. Each has the values that a Pod gets, and what a pattern asks of it.
metadata:
  labels:
    team: {values: [red, blue, "", "7"], patterns: [red, "?*", "*", "r?d", "!red", "red | blue", "!red & !blue", "", "7", ">5"]}
    tier: {values: [gold, "true", "1.5"], patterns: ["g*", "*ol*", "!*d", "true", 1.5, "1.5", "1-2"]}
spec:
  hostPID: {values: [true], patterns: [true, false, "false", "true", "!true", "*"]}
  terminationGracePeriodSeconds: {values: [0, 30, 900], patterns: [30, "<=30", ">30", "!30", "10-100", "10!-100", "<10 | >100", "3?"]}
  containers: &containers
  - image: {values: [app, "app:latest", "example.com/app:1"], patterns: ["*:*", "!*:latest", "example.com/*", "app | *:1", "?*"]}
    securityContext:
      privileged: {values: [true, false], patterns: [true, false, "false"]}
      runAsUser: {values: [0, 1000], patterns: [">0", ">=1000", 0, "!0", "<1"]}
      capabilities:
        add: {values: [[CHOWN], [CHOWN, SYS_ADMIN]], patterns: [[CHOWN], ["!SYS_*"], "CHOWN", "*"]}
    resources:
      limits:
        memory: {values: [512Mi, 1Gi, 2G], patterns: ["<=1Gi", ">1024Mi", 1024Mi, "?*", "600Mi-2Gi", "!1Gi", "*Gi"]}
        cpu: {values: [500m, "2"], patterns: ["<1", 2, 0.5, ">=500m & <2"]}
  initContainers: *containers
