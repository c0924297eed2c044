#!/bin/sh
# Stands in for an ACP agent that can neither load nor close a session. A prompt's text chooses what it does.

answer() { echo "{\"jsonrpc\":\"2.0\",\"id\":$1,\"result\":$2}"; }
update() { echo "{\"jsonrpc\":\"2.0\",\"method\":\"session/update\",\"params\":{\"sessionId\":\"S$$\",\"update\":$1}}"; }
say() { update "{\"sessionUpdate\":\"agent_message_chunk\",\"content\":{\"type\":\"text\",\"text\":\"$1\"}}"; }

while read -r line; do
    printf '%s\n' "$line" >>requests
    id=${line#'{"id":'}
    id=${id%%,*}
    case $line in
    *'"initialize"'*) answer "$id" '{"protocolVersion":1}' ;;
    *session/new*) answer "$id" "{\"sessionId\":\"S$$\"}" ;;
    *session/prompt*deaf*) sleep 90021 ;;
    *session/prompt*refuse*) answer "$id" '{"stopReason":"refusal"}' ;;
    *session/prompt*)
        echo '{"jsonrpc":"2.0","id":"r","method":"fs/read_text_file","params":{"sessionId":"S'$$'","path":"x"}}'
        update '{"sessionUpdate":"of_a_later_version"}'
        say "fi" && say ne && answer "$id" '{"stopReason":"end_turn"}'
        ;;
    esac
done
