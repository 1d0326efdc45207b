-- Refuses a gRPC call with txn.refusal, "STATUS words", once its client has finished sending.
-- Refused sooner, the client sees only that its stream was cancelled, and not why.
local MOST_BYTES = 302000000

core.register_service("refuse", "http", function(call)
    local read = 0
    repeat
        local length = #call:receive(65536)
        read = read + length
    until length == 0 or read > MOST_BYTES
    local status, words = call:get_var("txn.refusal"):match("(%d+) (.*)")
    call:set_status(200)
    call:add_header("content-type", "application/grpc")
    call:add_header("content-length", "0")
    call:add_header("grpc-status", status)
    call:add_header("grpc-message", words)
    call:start_response()
end)
