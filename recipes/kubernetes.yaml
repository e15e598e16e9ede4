# A sweep in 8 shards as an Indexed Job. It requires an image that contains simulate and
# a shell, and a ReadWriteMany claim named sweep that contains the scenario.
#
#   kubectl apply -f recipes/kubernetes.yaml
#   kubectl wait --for=condition=complete --timeout=2h job/sweep
#
# Then, wherever the volume is mounted: simulate merge part*.json -o sweep.html
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
spec:
  completionMode: Indexed
  completions: 8 # the same as SHARDS below
  parallelism: 8
  backoffLimit: 8
  podFailurePolicy:
    rules:
      - action: Ignore # an eviction or a preemption does not count against backoffLimit
        onPodConditions: [{type: DisruptionTarget}]
      - action: FailJob # exit status 2 is invalid input, so a retry cannot succeed
        onExitCodes: {operator: In, values: [2]}
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: sweep
          image: registry.example.com/simulate:latest
          workingDir: /data
          env:
            - {name: SHARDS, value: "8"}
          # Kubernetes counts from 0 and shards count from 1. An evicted pod saves its
          # finished points, and its replacement resumes from them.
          command: [sh, -c]
          args:
            - |
              shard=`expr "$JOB_COMPLETION_INDEX" + 1`
              exec simulate sweep scenario.yaml \
                --vary clients.rate=100..290:10 --vary service.incidents.0.for=1s..20s:1s \
                --resume --shard "$shard/$SHARDS" -o "part$shard.json"
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {cpu: "2", memory: 2Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: sweep}
