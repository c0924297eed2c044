#!/bin/sh
# Stands in for the Codex app-server. A turn's text chooses the fault.

answer() { echo "{\"id\":$id,\"result\":$1}"; }
refuse() { echo "{\"id\":$id,\"error\":{\"code\":$1,\"message\":\"no\"}}"; }
notify() { echo "{\"method\":\"$1\",\"params\":{\"threadId\":\"T\",\"turnId\":\"U\",$2}}"; }
accept() { answer '{"turn":{"id":"U"}}'; }
start() { notify turn/started '"turn":{"id":"U"}'; }
end() {
    notify item/completed '"item":{"type":"agentMessage","id":"m","text":"fine"}'
    notify turn/completed "\"turn\":{\"id\":\"U\",\"status\":\"$1\"}"
}
play() {
    while read -r next; do
        if [ "$next" = '"pause"' ]; then sleep 1; else printf '%s\n' "$next"; fi
    done <lines
}

while read -r line; do
    printf '%s\n' "$line" >>requests
    id=${line#'{"id":'}
    id=${id%%,*}
    case $line in
    *'"initialized"'* | *'"error"'*) ;;
    *'"asked"'*) end completed ;;
    *thread/start* | *thread/resume*) answer '{"thread":{"id":"T"}}' ;;
    *turn/start*crash*) accept && start && echo "out of memory" >&2 && exit 3 ;;
    *turn/start*garble*) accept && echo '{oops' ;;
    *turn/start*endless*) accept && yes | tr -d '\n' ;;
    *turn/start*mute*) sleep 90003 ;;
    *turn/start*'slow start'*) accept && (sleep 1 && touch started && start) & ;;
    *turn/start*play*) accept && start && play ;;
    *turn/start*wait*) accept && start ;;
    *turn/start*overload*)
        echo "{\"id\":$id,\"method\":\"attestation/generate\",\"params\":{}}"
        if [ -e overloaded ]; then accept && start && end completed; else touch overloaded && refuse -32001; fi
        ;;
    *turn/start*) start && accept && end completed ;;
    *turn/steer*refuse*) refuse -32600 && end completed ;;
    *turn/steer*) answer '{"turnId":"U"}' && end completed ;;
    *turn/interrupt*) { [ -e started ] || touch too-early; } && answer '{}' && end interrupted ;;
    *) answer '{}' ;;
    esac
done
