// Fills a database in memory, and then reads, scans, compacts and opens it again.
#include <memory>
#include <string>

#include "../workload.h"
#include "helpers/memenv/memenv.h"
#include "leveldb/db.h"
#include "leveldb/env.h"
#include "leveldb/filter_policy.h"
#include "leveldb/write_batch.h"

static std::string key() { return "user/" + std::to_string(100000 + below(12000)); }

int main(int argc, char **argv) {
    begin_workload(argc, argv);
    leveldb::Options options;
    options.env = leveldb::NewMemEnv(leveldb::Env::Default());
    options.filter_policy = leveldb::NewBloomFilterPolicy(10);
    options.create_if_missing = true;
    for (int round = 0; round < 3; round++) {
        leveldb::DB *database;
        CHECK(leveldb::DB::Open(options, "database", &database).ok());
        for (size_t write = 0; write < scaled(1500); write++) {
            leveldb::WriteBatch batch;
            for (unsigned changes = 1 + below(5); changes; changes--) {
                char text[400];
                if (below(10)) batch.Put(key(), std::string(text, put_sentence(text)));
                else batch.Delete(key());
            }
            CHECK(database->Write({}, &batch).ok());
        }
        std::string value;
        for (size_t read = 0; read < scaled(4000); read++) absorb_number(database->Get({}, key(), &value).ok());
        std::unique_ptr<leveldb::Iterator> cursor(database->NewIterator({}));
        for (int scan = 0; scan < 200; scan++) {
            cursor->Seek(key());
            for (unsigned steps = below(40); steps && cursor->Valid(); steps--) scan % 8 ? cursor->Next() : cursor->Prev();
        }
        cursor.reset();
        if (round == 1) database->CompactRange(nullptr, nullptr);
        delete database;
    }
    return end_workload();
}
