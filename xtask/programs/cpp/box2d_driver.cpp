// Drops boxes and balls on a stack and a bridge, and casts rays through them.
#include "../workload.h"
#include "Box2D/Box2D.h"

struct NearestHit : b2RayCastCallback {
    float32 fraction = 1;
    float32 ReportFixture(b2Fixture *, const b2Vec2 &, const b2Vec2 &, float32 at) override { return fraction = at; }
};

static b2Body *add(b2World &world, const b2Shape &shape, float x, float y, bool is_bullet = false) {
    b2BodyDef body;
    body.type = b2_dynamicBody;
    body.bullet = is_bullet;
    body.position.Set(x, y);
    b2Body *made = world.CreateBody(&body);
    made->CreateFixture(&shape, 2);
    return made;
}

int main(int argc, char **argv) {
    begin_workload(argc, argv);
    b2World world(b2Vec2(0, -10));
    b2BodyDef fixed;
    b2Body *ground = world.CreateBody(&fixed), *previous = ground;
    b2EdgeShape floor;
    floor.Set(b2Vec2(-40, 0), b2Vec2(40, 0));
    ground->CreateFixture(&floor, 0);
    b2PolygonShape box;
    box.SetAsBox(0.5f, 0.5f);
    b2CircleShape ball;
    ball.m_radius = 0.4f;
    for (int row = 0; row < 9; row++)
        for (int column = row; column < 9; column++) add(world, box, column * 1.1f - row * 0.55f, 0.6f + row * 1.1f);
    for (int plank = 0; plank <= 12; plank++) {
        b2Body *next = plank < 12 ? add(world, box, plank - 19.5f, 5) : ground;
        b2RevoluteJointDef hinge;
        hinge.Initialize(previous, next, b2Vec2(plank - 20.0f, 5));
        world.CreateJoint(&hinge);
        previous = next;
    }
    for (size_t step = 0; step < scaled(240); step++) {
        if (step % 6 == 0) {
            b2Body *body = add(world, below(2) ? (b2Shape &)ball : box, below(30) - 20.0f, 12, !below(8));
            body->SetLinearVelocity(b2Vec2(below(9) - 4.0f, -(float)below(30)));
            if (!below(4)) world.DestroyBody(body);
        }
        world.Step(1 / 60.0f, 8, 3);
        NearestHit hit;
        world.RayCast(&hit, b2Vec2(-25, 15), b2Vec2(below(40) - 20.0f, -1));
        absorb(&hit.fraction, sizeof hit.fraction);
    }
    return end_workload();
}
